package admin

import (
	"fmt"
	"strings"

	"quorill/cluster/member"
	"quorill/cluster/vitals"
)

// setupWarnings says which of the settings that must be the same on all nodes are not.
func setupWarnings(readings []vitals.Reading) []string {
	warnings := []string{}
	byUsers := groupNodes(readings, func(p member.Profile) string { return p.UsersDigest })
	if len(byUsers) > 1 {
		// The digests derive from passwords, so they are not shown.
		sets := []string{"one set on " + byUsers[0].names()}
		for _, group := range byUsers[1:] {
			sets = append(sets, "another on "+group.names())
		}
		warnings = append(warnings, fmt.Sprintf("The nodes have different users or passwords: %s. "+
			"Give all the same --users-file and --password-file, and send them SIGHUP.", strings.Join(sets, "; ")))
	}
	byMasterName := groupNodes(readings, func(p member.Profile) string { return p.MasterName })
	if len(byMasterName) > 1 {
		var names []string
		for _, group := range byMasterName {
			names = append(names, fmt.Sprintf("%q on %s", group.setting, group.names()))
		}
		warnings = append(warnings, fmt.Sprintf("The nodes have different master names: %s. "+
			"Start all with the same --master-name.", strings.Join(names, "; ")))
	}
	return warnings
}

// A nodeGroup is the nodes that agree on a setting.
type nodeGroup struct {
	setting string
	nodes   []string
}

func (g *nodeGroup) names() string { return strings.Join(g.nodes, ", ") }

// groupNodes groups the nodes by a setting, in the order of the readings. It leaves out those that
// report none, because they did not answer or are of release 0.1.0.
func groupNodes(readings []vitals.Reading, settingOf func(member.Profile) string) (groups []*nodeGroup) {
	bySetting := map[string]*nodeGroup{}
	for _, r := range readings {
		setting := settingOf(r.Profile)
		if setting == "" {
			continue
		}
		group := bySetting[setting]
		if group == nil {
			group = &nodeGroup{setting: setting}
			bySetting[setting] = group
			groups = append(groups, group)
		}
		group.nodes = append(group.nodes, r.ID.Name())
	}
	return groups
}
