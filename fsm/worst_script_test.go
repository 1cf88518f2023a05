//go:build !race

package fsm_test

var worstScript = worstGroup{}
