//go:build !race

package fsm_test

var worstSet = worstGroup{}
