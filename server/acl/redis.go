package acl

// This file has the names that Redis 8.8 or its Sentinel takes in a rule, and that match no command here.
// They are accepted so that a file from Redis can be used as it is. Any other unknown name is refused,
// because a misspelt denial would leave the user a right.

import (
	"slices"
	"strings"
)

// isOnlyInRedis reports whether a rule may name a command, a subcommand or an @category that Quorill lacks.
func isOnlyInRedis(name string) bool {
	if prefix, _, hasDot := strings.Cut(name, "."); hasDot {
		return slices.Contains(modulePrefixes, prefix)
	}
	return slices.Contains(redisOnlyNames, name)
}

// modulePrefixes come before the dot in the commands of the modules that Redis's own packages load.
var modulePrefixes = strings.Fields("bf cf cms ft _ft json search tdigest timeseries topk ts")

var redisOnlyNames = strings.Fields(`
	@array @geo @hyperloglog
	@bloom @cms @cuckoo @json @search @tdigest @timeseries @topk

	acl|cat acl|deluser acl|dryrun acl|genpass acl|getuser acl|load acl|log acl|save acl|setuser acl|users arcount
	ardel ardelrange arget argetrange argrep arinfo arinsert arlastitems arlen armget armset arnext arop arring
	arscan arseek arset asking bgrewriteaof bgsave client|getredir client|no-evict client|no-touch client|pause
	client|trackinginfo client|unpause cluster|addslots cluster|addslotsrange cluster|bumpepoch
	cluster|count-failure-reports cluster|countkeysinslot cluster|delslots cluster|delslotsrange cluster|failover
	cluster|flushslots cluster|forget cluster|getkeysinslot cluster|help cluster|info cluster|keyslot cluster|links
	cluster|meet cluster|migration cluster|myid cluster|myshardid cluster|nodes cluster|replicas cluster|replicate
	cluster|reset cluster|saveconfig cluster|set-config-epoch cluster|setslot cluster|shards cluster|slaves
	cluster|slot-stats cluster|slots cluster|syncslots command|getkeysandflags config|resetstat config|rewrite
	config|set copy debug dump failover fcall fcall_ro function function|delete function|dump function|flush
	function|help function|kill function|list function|load function|restore function|stats geoadd geodist geohash
	geopos georadius georadius_ro georadiusbymember georadiusbymember_ro geosearch geosearchstore hotkeys
	hotkeys|get hotkeys|help hotkeys|reset hotkeys|start hotkeys|stop lastsave latency|doctor latency|graph
	latency|history latency|reset lolwut memory|doctor memory|malloc-stats memory|purge memory|stats migrate module
	module|help module|list module|load module|loadex module|unload monitor move pfadd pfcount pfdebug pfmerge
	pfselftest psync readonly readwrite replconf replicaof restore restore-asking save shutdown slaveof sort
	sort_ro swapdb sync trimslots vadd vcard vdim vemb vgetattr vinfo vismember vlinks vrandmember vrange vrem
	vsetattr vsim xidmprecord

	sentinel|config sentinel|debug sentinel|failover sentinel|flushconfig sentinel|info-cache
	sentinel|is-master-down-by-addr sentinel|monitor sentinel|pending-scripts sentinel|remove sentinel|reset
	sentinel|set sentinel|simulate-failure
`)
