//go:build nextrelease

package failpoint

// ExtraVersion is added to the behaviour version.
const ExtraVersion = 1
