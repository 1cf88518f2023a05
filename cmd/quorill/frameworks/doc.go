// Package frameworks tests unmodified job frameworks against clusters of real quorill processes. It holds only tests,
// which `make test-frameworks` runs, and it knows Quorill only by its binary and its ports.
//
// The tests choose the jobs, inject the faults and judge the outcome. Each framework has a small program in testdata
// that does as it is told; the README there describes how the two talk.
package frameworks
