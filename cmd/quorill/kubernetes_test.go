package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"go.yaml.in/yaml/v3"

	"quorill/internal/ports"
)

// An object has the fields of Kubernetes's objects that these tests read.
type object struct {
	Kind     string
	Metadata struct{ Name string }
	Spec     struct {
		podSpec              `yaml:",inline"`
		Template             struct{ Spec podSpec }
		MaxUnavailable       int                   `yaml:"maxUnavailable"`
		PodManagementPolicy  string                `yaml:"podManagementPolicy"`
		UpdateStrategy       struct{ Type string } `yaml:"updateStrategy"`
		VolumeClaimTemplates []object              `yaml:"volumeClaimTemplates"`
	}
}

type podSpec struct {
	Security struct {
		RunAsNonRoot bool                  `yaml:"runAsNonRoot"`
		Seccomp      struct{ Type string } `yaml:"seccompProfile"`
	} `yaml:"securityContext"`
	InitContainers []container `yaml:"initContainers"`
	Containers     []container
	Volumes        []struct {
		Name  string
		Claim struct {
			Name string `yaml:"claimName"`
		} `yaml:"persistentVolumeClaim"`
	}
}

type container struct {
	Name          string
	Command, Args []string
	Security      struct {
		AllowPrivilegeEscalation *bool `yaml:"allowPrivilegeEscalation"`
		Capabilities             struct{ Add, Drop []string }
	} `yaml:"securityContext"`
	Mounts []struct {
		Name string
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
}

// readObject returns the first object of a kind in a file of deploy/, after replacing pairs of strings.
func readObject(t *testing.T, file, kind string, replacements ...string) object {
	t.Helper()
	text := readDeployFile(t, file)
	decoder := yaml.NewDecoder(strings.NewReader(strings.NewReplacer(replacements...).Replace(text)))
	for {
		var o object
		err := decoder.Decode(&o)
		if errors.Is(err, io.EOF) {
			t.Fatalf("%s has no %s", file, kind)
		}
		must(t, err)
		if o.Kind == kind {
			return o
		}
	}
}

func TestKubernetesNeverTakesASecondPodDown(t *testing.T) {
	set := readObject(t, "kubernetes.yaml", "StatefulSet").Spec
	if set.PodManagementPolicy != "Parallel" {
		t.Error("pods must start in Parallel: the first is not ready until the others run")
	}
	if set.UpdateStrategy.Type != "OnDelete" {
		t.Error("the update strategy must be OnDelete: a RollingUpdate of Parallel pods deletes one while another is down")
	}
	if readObject(t, "kubernetes.yaml", "PodDisruptionBudget").Spec.MaxUnavailable != 1 {
		t.Error("the disruption budget must allow one eviction at a time")
	}
}

// These are the settings that the restricted Pod Security Standard requires to be present.
func TestKubernetesPodsSuitARestrictedNamespace(t *testing.T) {
	pods := map[string]podSpec{"kubernetes.yaml": readObject(t, "kubernetes.yaml", "StatefulSet").Spec.Template.Spec}
	for _, file := range []string{"recovery/inspect.yaml", "recovery/recover.yaml", "recovery/restore.yaml"} {
		pods[file] = readObject(t, file, "Pod").Spec.podSpec
	}
	for file, pod := range pods {
		if !pod.Security.RunAsNonRoot || pod.Security.Seccomp.Type != "RuntimeDefault" {
			t.Errorf("%s: the pod needs runAsNonRoot and a seccomp profile", file)
		}
		for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
			if escalates := c.Security.AllowPrivilegeEscalation; escalates == nil || *escalates {
				t.Errorf("%s: %s needs allowPrivilegeEscalation: false", file, c.Name)
			}
			if capabilities := c.Security.Capabilities; len(capabilities.Add) > 0 || !slices.Contains(capabilities.Drop, "ALL") {
				t.Errorf("%s: %s must drop all capabilities", file, c.Name)
			}
		}
	}
}

// podPorts are a pod's ports for clients, peers, HTTP and Sentinel.
var podPorts = []string{":6379", ":6380", ":6381", ":26379"}

const podPassword = "0123456789abcdef"

var podNames = []string{"quorill-0", "quorill-1", "quorill-2"}

// A localKubernetes runs the manifests' containers as processes. Volumes are directories, and
// each pod has its own ports on loopback.
type localKubernetes struct {
	t    *testing.T
	root string
	// firstPorts has each pod's port for clients. The rest of podPorts follow it.
	firstPorts map[string]int
	running    map[string]*process
}

func newLocalKubernetes(t *testing.T) *localKubernetes {
	k := &localKubernetes{t: t, root: t.TempDir(), firstPorts: map[string]int{}, running: map[string]*process{}}
	for _, pod := range podNames {
		k.firstPorts[pod] = reservePort(t, 1, 2, 3)
	}
	for _, name := range []string{"password", "secret"} {
		must(t, os.WriteFile(filepath.Join(k.volume("secrets"), name), []byte(podPassword), 0o600))
	}
	return k
}

// volume returns a volume's directory, which starts as a new ext4 file system does.
func (k *localKubernetes) volume(name string) string {
	dir := filepath.Join(k.root, name)
	must(k.t, os.MkdirAll(filepath.Join(dir, "lost+found"), 0o700))
	return dir
}

// commandLine returns a container's command and arguments, with local paths for its mounts.
func (k *localKubernetes) commandLine(c container, claims map[string]string) []string {
	var paths []string
	for _, mount := range c.Mounts {
		paths = append(paths, mount.Path, k.volume(cmp.Or(claims[mount.Name], mount.Name)))
	}
	line := slices.Concat(c.Command, c.Args)
	for i := range line {
		line[i] = strings.NewReplacer(paths...).Replace(line[i])
	}
	return line
}

// localAddresses turns the addresses in an argument of a pod into those on loopback.
func (k *localKubernetes) localAddresses(pod, arg string) string {
	var pairs []string
	for offset, port := range podPorts {
		own := ports.Addr(k.firstPorts[pod] + offset)
		pairs = append(pairs, "="+port, "="+own, "$(POD).quorill-peers.$(NAMESPACE).svc"+port, own)
		for _, other := range podNames {
			pairs = append(pairs, other+".quorill-peers"+port, ports.Addr(k.firstPorts[other]+offset))
		}
	}
	return strings.NewReplacer(append(pairs, "$(POD)", pod, "$(NAMESPACE)", "shop")...).Replace(arg)
}

// addr returns where one of a pod's podPorts is on loopback.
func (k *localKubernetes) addr(pod, port string) string {
	return ports.Addr(k.firstPorts[pod] + slices.Index(podPorts, port))
}

// startPods starts pods of the StatefulSet on the claims with a prefix.
func (k *localKubernetes) startPods(prefix string, pods ...string) {
	set := readObject(k.t, "kubernetes.yaml", "StatefulSet", "&claims data", "&claims "+prefix).Spec
	template := set.VolumeClaimTemplates[0].Metadata.Name
	for _, pod := range pods {
		node := set.Template.Spec.Containers[0]
		node.Args = append(slices.Clone(node.Args), "--dir=/data") // the image sets this
		args := k.commandLine(node, map[string]string{template: template + "-" + pod})
		for i := range args {
			args[i] = k.localAddresses(pod, args[i])
		}
		k.running[pod] = start(k.t, args...)
	}
}

func (k *localKubernetes) killPods(pods ...string) {
	for _, pod := range pods {
		must(k.t, k.running[pod].Process.Kill())
		_ = k.running[pod].Wait()
	}
}

// runPod runs a pod of deploy/recovery to its end, on a pod's claims with the prefixes data and data2.
func (k *localKubernetes) runPod(file, pod string) (output string, err error) {
	spec := readObject(k.t, "recovery/"+file, "Pod", "OLD_CLAIM", "data-"+pod, "NEW_CLAIM", "data2-"+pod).Spec
	claims := map[string]string{}
	for _, volume := range spec.Volumes {
		claims[volume.Name] = volume.Claim.Name
	}
	for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		line := k.commandLine(c, claims)
		if c.Command == nil {
			line = slices.Insert(line, 0, program)
		}
		printed, err := exec.CommandContext(k.t.Context(), line[0], line[1:]...).CombinedOutput()
		output += string(printed)
		if err != nil {
			return output, err
		}
	}
	return output, nil
}

func (k *localKubernetes) client(pod string) store {
	return connect(k.t, redis.Options{Addr: ports.Addr(k.firstPorts[pod]), Password: podPassword})
}

func (k *localKubernetes) awaitMajority(pod string) {
	client := k.client(pod)
	eventually(k.t, pod+" serves", func() bool { return client.DBSize(k.t.Context()).Err() == nil })
}

// admin runs a subcommand against a pod.
func (k *localKubernetes) admin(pod, want string, args ...string) {
	k.t.Helper()
	run(k.t, true, want, append(args, "--addr", ports.Addr(k.firstPorts[pod]), "--password-file", filepath.Join(k.volume("secrets"), "password"))...)
}

// startFromSeed starts all pods on the claims with the prefix data2, and adds the empty ones.
func (k *localKubernetes) startFromSeed(seed string) {
	k.startPods("data2", podNames...)
	k.awaitMajority(seed)
	for _, pod := range podNames {
		if pod != seed {
			k.admin(seed, "has caught up, and votes", "member", "add", k.localAddresses(pod, pod+"="+pod+".quorill-peers:6380"))
		}
	}
	k.admin(seed, "All replicas agree", "verify")
}

// logEnd returns the term and the entry at which the log on a pod's old claim ends.
func (k *localKubernetes) logEnd(pod string) []int {
	output, _ := k.runPod("inspect.yaml", pod)
	end := make([]int, 2)
	_, err := fmt.Sscanf(regexp.MustCompile(`term \d+ at entry \d+`).FindString(output), "term %d at entry %d", &end[0], &end[1])
	if err != nil {
		k.t.Fatalf("inspecting %s printed:\n%s", pod, output)
	}
	return end
}

// contents returns the files on a claim.
func (k *localKubernetes) contents(claim string) map[string]string {
	volume := os.DirFS(k.volume(claim))
	files := map[string]string{}
	must(k.t, fs.WalkDir(volume, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(volume, path)
		files[path] = string(data)
		return err
	}))
	return files
}

func TestKubernetesServesTheConsoleAndSentinelThroughItsService(t *testing.T) {
	t.Parallel()
	k := newLocalKubernetes(t)
	k.startPods("data", podNames...)
	k.awaitMajority("quorill-0")
	for host, want := range map[string]int{
		"quorill":                        http.StatusOK,
		"quorill.shop":                   http.StatusOK,
		"quorill.shop.svc":               http.StatusOK,
		"quorill.shop.svc.cluster.local": http.StatusOK,
		"quorill-0.quorill-peers":        http.StatusOK,
		"quorill.example":                http.StatusForbidden,
	} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+k.addr("quorill-0", ":6381")+"/", nil)
		must(t, err)
		request.Host = host + ":6381"
		request.SetBasicAuth("default", podPassword)
		response, err := http.DefaultClient.Do(request)
		must(t, err)
		must(t, response.Body.Close())
		if response.StatusCode != want {
			t.Errorf("as %s the console answers %s, want %d", host, response.Status, want)
		}
	}

	client := redis.NewFailoverClient(&redis.FailoverOptions{
		MasterName: "quorill", SentinelAddrs: []string{k.addr("quorill-0", ":26379")},
		Password: podPassword, SentinelPassword: podPassword,
	})
	defer func() { _ = client.Close() }()
	must(t, client.RPush(t.Context(), "jobs", "first").Err())
}

func TestKubernetesRecoveryTakesTheNewestLogAndKeepsTheOldClaims(t *testing.T) {
	t.Parallel()
	k := newLocalKubernetes(t)
	k.startPods("data", podNames...)
	k.awaitMajority("quorill-0")
	k.client("quorill-0").do("RPUSH jobs early")
	k.admin("quorill-0", "is the leader", "leader", "transfer", "quorill-2")
	k.killPods("quorill-0")
	k.client("quorill-2").do("RPUSH jobs late")
	k.killPods("quorill-1", "quorill-2")

	// The volume of quorill-1 is lost, so only quorill-2 has the second job.
	if slices.Compare(k.logEnd("quorill-2"), k.logEnd("quorill-0")) <= 0 {
		t.Fatal("inspecting does not show that quorill-2 has the newest log")
	}
	before := k.contents("data-quorill-2")
	output, err := k.runPod("recover.yaml", "quorill-2")
	if err != nil {
		t.Fatalf("recovering: %v\n%s", err, output)
	}
	k.startFromSeed("quorill-2")
	k.client("quorill-0").check("LRANGE jobs 0 -1", `\[early late\]`)
	if !maps.Equal(before, k.contents("data-quorill-2")) {
		t.Error("the recovery changed the survivor's old claim")
	}

	k.killPods(podNames...)
	output, err = k.runPod("recover.yaml", "quorill-2")
	if err == nil || !strings.Contains(output, "is not empty") {
		t.Errorf("a second recovery must not copy over the new cluster's data: %v\n%s", err, output)
	}
	k.startPods("data", "quorill-0", "quorill-2")
	k.awaitMajority("quorill-0")
	k.client("quorill-0").check("LRANGE jobs 0 -1", `\[early late\]`)
}

func TestKubernetesRestoresOntoNewClaims(t *testing.T) {
	t.Parallel()
	k := newLocalKubernetes(t)
	source := startAlone(t)
	source.do("RPUSH jobs saved")
	run(t, true, "Wrote", "backup", "--addr", source.Options().Addr, "--out", filepath.Join(k.volume("backup"), "quorill.backup"))
	must(t, os.WriteFile(filepath.Join(k.volume("backup"), "uploaded"), nil, 0o600))
	output, err := k.runPod("restore.yaml", "quorill-0")
	if err != nil {
		t.Fatalf("restoring: %v\n%s", err, output)
	}
	k.startFromSeed("quorill-0")
	k.client("quorill-2").check("LRANGE jobs 0 -1", `\[saved\]`)
}
