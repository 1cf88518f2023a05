//go:build !race

package fsm_test

var worstSortedSet = worstGroup{}
