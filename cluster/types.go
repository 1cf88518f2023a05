package cluster

import (
	"quorill/cluster/admin"
	"quorill/cluster/membership"
)

// These are what a node's parts return. They are repeated here so that a caller which only passes
// them on, or prints them, need not know the parts' packages.
type (
	// Status is the cluster as one node finds it.
	Status = admin.Status
	// MemberStatus is one member's part of a Status.
	MemberStatus = admin.MemberStatus
	// Health is what is worth watching on a node.
	Health = admin.Health
	// Digest is one member's hash of its state.
	Digest = admin.Digest
	// Survivor describes what the directory of a stopped node holds.
	Survivor = membership.Survivor
)

// NotAnswering starts the error of AddMember for a node that may yet start.
const NotAnswering = membership.NotAnswering
