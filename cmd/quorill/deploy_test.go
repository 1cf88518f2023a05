package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

func readDeployFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("../../deploy", name))
	must(t, err)
	return string(text)
}

func TestComposeRestartsItsNodesAndPublishesWhatTheyAdvertise(t *testing.T) {
	var compose struct {
		Services map[string]struct {
			Restart, Command string
			Ports            []string
			Environment      map[string]string
		}
	}
	must(t, yaml.Unmarshal([]byte(readDeployFile(t, "compose.yaml")), &compose))
	if len(compose.Services) != 3 {
		t.Fatalf("there are %d services", len(compose.Services))
	}
	for name, node := range compose.Services {
		if node.Restart != "unless-stopped" {
			t.Errorf("%s has restart: %s, and must come back after a reboot unless it was stopped", name, node.Restart)
		}
		args := strings.Fields(node.Command)
		for flag, listen := range map[string]string{"--advertise": "QUORILL_LISTEN", "--sentinel-advertise": "QUORILL_SENTINEL_LISTEN"} {
			mapping := args[slices.Index(args, flag)+1] + node.Environment[listen]
			if !slices.Contains(node.Ports, mapping) {
				t.Errorf("%s needs the port %s for its %s, and has %v", name, mapping, flag, node.Ports)
			}
		}
	}
}

func TestSysusersCreatesTheUserOfTheSystemdUnit(t *testing.T) {
	created := regexp.MustCompile(`(?m)^u (\S+) `).FindStringSubmatch(readDeployFile(t, "quorill.sysusers"))
	if created == nil {
		t.Fatal("quorill.sysusers creates no user")
	}
	unit := strings.Split(readDeployFile(t, "quorill.service"), "\n")
	for _, want := range []string{"User=" + created[1], "Group=" + created[1]} {
		if !slices.Contains(unit, want) {
			t.Errorf("the unit lacks %s", want)
		}
	}
}

// The image is built without .git, so the toolchain cannot find the version by itself.
func TestTheImageIsToldItsVersion(t *testing.T) {
	dockerfile := readDeployFile(t, "Dockerfile")
	for _, want := range []string{"--build-arg VERSION=", "\nARG VERSION\n", "-X main.release=$VERSION"} {
		if !strings.Contains(dockerfile, want) {
			t.Errorf("the Dockerfile lacks %q", want)
		}
	}
}
