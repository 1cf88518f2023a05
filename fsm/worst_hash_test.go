//go:build !race

package fsm_test

var worstHash = worstGroup{}
