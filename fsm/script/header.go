package script

import (
	"strings"

	"quorill/fsm/command"
)

// A header is what a script declares in a first line such as "#!lua flags=no-writes".
type header struct {
	isPresent bool
	// noWrites makes the script read-only, and allowsOOM lets it add data while the disk is short.
	noWrites, allowsOOM bool
}

// cutHeader returns a script's header, and the Lua that follows. That starts with the header's line
// break, so that errors give the right lines.
func cutHeader(text string) (h header, source string, err error) {
	if !strings.HasPrefix(text, "#!") {
		return header{}, text, nil
	}
	end := strings.IndexByte(text, '\n')
	if end < 0 {
		return h, "", command.Error("ERR Invalid script shebang")
	}
	line := string(command.Name([]byte(text[:end])))
	if strings.Count(line, `"`)%2 != 0 || strings.Count(line, "'")%2 != 0 {
		return h, "", command.Error("ERR Invalid engine in script shebang")
	}
	words := strings.Fields(strings.NewReplacer(`"`, "", "'", "").Replace(line))
	if words[0] != "#!lua" {
		return h, "", command.Errorf("ERR Unexpected engine in script shebang: %s", words[0])
	}
	h.isPresent = true
	for _, option := range words[1:] {
		flags, isFlags := strings.CutPrefix(option, "flags=")
		if !isFlags {
			return h, "", command.Errorf("ERR Unknown lua shebang option: %s", option)
		}
		if err := h.setFlags(flags); err != nil {
			return h, "", err
		}
	}
	return h, text[end:], nil
}

func (h *header) setFlags(flags string) error {
	if flags == "" {
		return nil
	}
	for flag := range strings.SplitSeq(flags, ",") {
		switch flag {
		case "no-writes":
			h.noWrites = true
		case "allow-oom":
			h.allowsOOM = true
		case "allow-stale", "no-cluster", "allow-cross-slot-keys":
			// There are no stale replicas or hash slots here.
		default:
			return command.Errorf("ERR Unexpected flag in script shebang: %s", flag)
		}
	}
	return nil
}
