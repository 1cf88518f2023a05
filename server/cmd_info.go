package server

import (
	"bytes"
	"net"
	"slices"

	"quorill/fsm/command"
	"quorill/fsm/glob"
	"quorill/fsm/resp"
)

// infoCommands answers INFO, CONFIG GET and CLUSTER, which describe this node.
type infoCommands struct {
	report *infoReport
	config *Config
	addr   net.Addr
	out    *resp.Writer
}

func infoCommandsOf(c *conn) infoCommands {
	return infoCommands{report: c.port.info, config: &c.server.config, addr: c.server.Addr(), out: c.replies.Writer}
}

func (h infoCommands) info(args [][]byte) error {
	text := h.report.text(args[1:])
	if h.report.port.isSentinel() {
		h.out.String(text) // a real Sentinel gives a plain string in RESP3 too
	} else {
		h.out.Text(text)
	}
	return nil
}

// cluster refuses every subcommand. Any other answer makes some clients turn to cluster mode.
func (infoCommands) cluster([][]byte) error {
	return command.Error("ERR This instance has cluster support disabled")
}

func (h infoCommands) configGet(args [][]byte) error {
	patterns := args[2:]
	var found []field
	for _, setting := range h.redisSettings() {
		matches := func(pattern []byte) bool { return glob.Match(bytes.ToLower(pattern), []byte(setting.name)) }
		if !slices.ContainsFunc(patterns, matches) {
			continue
		}
		// Redis repeats a name that is not a pattern in the letter case in which it was typed.
		isName := func(pattern []byte) bool { return command.Is(pattern, setting.name) }
		if at := slices.IndexFunc(patterns, isName); at >= 0 {
			setting.name = string(patterns[at])
		}
		found = append(found, setting)
	}
	h.out.Map(len(found))
	for _, setting := range found {
		h.out.Field(setting.name).String(setting.value)
	}
	return nil
}

// redisSettings returns the settings of Redis that have a meaning here.
func (h infoCommands) redisSettings() []field {
	host, port, _ := net.SplitHostPort(h.addr.String())
	return []field{
		{"appendfsync", "always"},
		{"appendonly", "yes"},
		{"bind", host},
		{"cluster-enabled", "no"},
		number("databases", command.Databases),
		number("maxclients", h.config.MaxClients),
		number("maxmemory", 0),
		{"maxmemory-policy", "noeviction"},
		{"notify-keyspace-events", ""},
		{"port", port},
		number("proto-max-bulk-len", h.config.MaxRequestBytes),
		{"save", ""},
		number("timeout", 0),
		number("slowlog-log-slower-than", h.config.SlowlogThreshold.Microseconds()),
		number("slowlog-max-len", maxSlowlogEntries),
	}
}
