package membership

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"quorill/cluster/datadir"
	"quorill/cluster/member"
	"quorill/cluster/replica"
	"quorill/cluster/watch"
)

const (
	joinRetryPause = 100 * time.Millisecond
	// For the first quietJoinTime no reason to wait is logged, so that nodes which are started
	// together do not report each other as missing.
	quietJoinTime = time.Second
	// In defaultClaimWait a cluster calls each of its members twice, with or without a leader.
	defaultClaimWait = 2200 * time.Millisecond
)

// Join founds or joins a cluster, for a node that has none. It tries until that is safe, records
// the cluster in the directory, and returns its ID. If ctx ends first, it returns ctx's error.
//
// The danger is to found a second cluster beside one that exists, so in doubt it waits.
func Join(ctx context.Context, config Config) (cluster string, err error) {
	j := &joiner{config: config, self: member.Member{ID: config.Self, Addr: config.Peers[config.Self.Name()], Voter: true}}
	if len(config.Peers) == 0 {
		j.self.Addr = config.PeerListen
	}
	plan, err := j.awaitPlan(ctx)
	if err != nil {
		return "", err
	}
	// The log is made durable before the identity names the cluster, so that a crash in between
	// leaves a node that simply starts over.
	if plan.founders != nil {
		if err := config.Replica.Bootstrap(plan.founders); err != nil {
			return "", err
		}
	}
	if err := config.Dir.Join(plan.cluster); err != nil {
		return "", err
	}
	config.Log.Info("joined the cluster", "cluster", plan.cluster, "id", config.Self)
	return plan.cluster, nil
}

// A joinPlan says which cluster to enter.
type joinPlan struct {
	cluster string
	// founders is set if this node is to write the cluster's first membership. A seed has that in
	// its snapshot already.
	founders member.List
}

// A joiner looks for the cluster that a node belongs to.
type joiner struct {
	config Config
	self   member.Member
}

// awaitPlan repeats plan until it succeeds, and logs each new reason why it does not.
func (j *joiner) awaitPlan(ctx context.Context) (joinPlan, error) {
	// A node that would found a cluster alone first listens for a claim: a call from a cluster that
	// has a member with this name, whose data has been lost.
	isAlone := len(j.config.Peers) <= 1 || j.config.Dir.Identity.Seeded
	listens := j.config.PeerListen != "" || len(j.config.Peers) > 0
	if isAlone && listens && !watch.Pause(ctx, cmp.Or(j.config.ClaimWait, defaultClaimWait)) {
		return joinPlan{}, ctx.Err()
	}
	began := time.Now()
	var lastReason string
	for {
		plan, reason := j.plan(ctx)
		if reason == nil {
			return plan, nil
		}
		if reason.Error() != lastReason && time.Since(began) > quietJoinTime && ctx.Err() == nil {
			lastReason = reason.Error()
			j.config.Log.Warn("waiting to join a cluster", "reason", reason)
		}
		if !watch.Pause(ctx, joinRetryPause) {
			return joinPlan{}, ctx.Err()
		}
	}
}

// plan asks the peers and any claimants who they are. It returns the cluster to enter, or else the
// reason to wait.
func (j *joiner) plan(ctx context.Context) (plan joinPlan, reason error) {
	var peers member.List
	for _, name := range j.config.peerNames() {
		peers = append(peers, byName(name))
	}
	found, unreachable := j.config.discover(ctx, nil, peers)
	claimants := j.config.Network.Claimants()
	found, _ = j.config.discover(ctx, found, claimants)

	if j.config.Dir.Identity.Seeded {
		return joinPlan{cluster: datadir.RandomID()}, j.checkSoleSeed(found, claimants)
	}
	if at := slices.IndexFunc(found, func(i introduction) bool { return i.Cluster != "" }); at >= 0 {
		cluster, reason := j.joinExisting(ctx, found, found[at])
		return joinPlan{cluster: cluster}, reason
	}
	if unreachable != nil {
		// A peer that does not answer may hold the data of an existing cluster.
		return joinPlan{}, fmt.Errorf("a new cluster needs every peer to be up: %w", unreachable)
	}
	if len(claimants) > 0 {
		return joinPlan{}, fmt.Errorf("%s counts this node as a member of its cluster: list the members in --peers",
			claimants[0].ID.Name())
	}
	founders, reason := j.listFounders(found)
	return joinPlan{cluster: datadir.RandomID(), founders: founders}, reason
}

// checkSoleSeed returns the reason why a node with restored or recovered data must not found a
// cluster yet. It keeps one list of --peers from becoming several clusters.
func (j *joiner) checkSoleSeed(found []introduction, claimants member.List) error {
	if len(claimants) > 0 {
		return fmt.Errorf("%s counts this node as a member of another cluster: to rejoin that, start with an empty directory; "+
			"to found a new one on this data, stop all of its nodes", claimants[0].ID.Name())
	}
	for _, other := range found {
		if name := other.ID.Name(); other.Cluster != "" || other.Seeded && name < j.self.ID.Name() {
			return fmt.Errorf("%s has data too, and would be a second cluster: keep the data of one node, "+
				"and start the others empty for `quorill member add`", name)
		}
	}
	return nil
}

// listFounders returns the members of a new cluster, if all peers agree on them and this node is
// the one to found it. The others then find themselves in its membership.
func (j *joiner) listFounders(found []introduction) (founders member.List, reason error) {
	peerNames := j.config.peerNames()
	founders = member.List{j.self}
	for _, other := range found {
		switch name := other.ID.Name(); {
		case other.Seeded:
			return nil, fmt.Errorf("%s has restored data, so it is to found the cluster", name)
		case !slices.Equal(other.Peers, peerNames):
			return nil, fmt.Errorf("%s has %v in --peers, and this node has %v: give every node the same list",
				name, other.Peers, peerNames)
		case name < j.self.ID.Name():
			return nil, fmt.Errorf("%s has the lowest name, so it is to found the cluster", peerNames[0])
		default:
			founders = append(founders, member.Member{ID: other.ID, Addr: j.config.Peers[name], Voter: true})
		}
	}
	return founders, nil
}

// joinExisting returns the ID of contact's cluster, if this node is or can become a member of it.
func (j *joiner) joinExisting(ctx context.Context, found []introduction, contact introduction) (cluster string, reason error) {
	// The leader may have joined or moved since --peers was written, so all members are asked.
	j.config.Network.Learn(contact.Book)
	found, unreachable := j.config.discover(ctx, found, contact.Members)
	for _, other := range found {
		j.config.Network.Learn(other.Book)
	}
	for _, other := range found {
		if _, isListed := other.Members.Find(j.self.ID); isListed {
			return other.Cluster, nil
		}
	}
	return j.replaceFormerSelf(ctx, found, unreachable)
}

// replaceFormerSelf asks the leader to admit this node in place of the member with its name.
// It does not know which node leads, so it asks each in turn.
func (j *joiner) replaceFormerSelf(ctx context.Context, found []introduction, unreachable error) (cluster string, reason error) {
	name := j.self.ID.Name()
	reason = fmt.Errorf("the cluster has no member named %s: run `quorill member add %[1]s=%s`, or check --id",
		name, j.self.Addr)
	for _, other := range found {
		if len(other.Members.Named(name)) == 0 {
			continue
		}
		asking, cancel := context.WithTimeout(ctx, discoveryTimeout)
		_, err := discoveryRPC.Call(asking, j.config.Network, other.dialledAs, discoveryRequest{Replace: &j.self})
		cancel()
		if err == nil {
			j.config.Log.Info("replacing the member that had this name; no vote until caught up")
			return other.Cluster, nil
		}
		if !errors.Is(err, replica.ErrNotLeader) {
			return "", err
		}
		reason = fmt.Errorf("this node lost the data that %s had, and can be admitted again only by a leader "+
			"with a majority of the others", name)
		reason = errors.Join(reason, unreachable)
	}
	return "", reason
}
