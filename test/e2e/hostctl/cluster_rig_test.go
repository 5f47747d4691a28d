package hostctl

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"bulkhead/test/manual"
	"bulkhead/test/rig"
)

// cluster is a machine whose user has the guide's rights in one namespace of a cluster.
type cluster struct {
	*machine
	namespace string
	// admin is the path of an administrator's kubeconfig, and kubeconfig that of the user's.
	admin, kubeconfig string
	// server is the cluster's entry in a kubeconfig, and token is the user's login.
	server json.RawMessage
	token  string
	// shortTimeout is a --timeout that a test can afford to wait for.
	shortTimeout string
	isReal       bool
}

// oneAtATime keeps the real cases apart, since a small cluster has room for one pod.
var oneAtATime sync.Mutex

// onEachCluster runs a test on the stand-in. It also runs it on the real DevPod and a real cluster, if
// PATH has devpod and kubectl, and test/rig/cluster has set these variables or the like:
//
//   - BULKHEAD_TEST_KUBECONFIG is an administrator's kubeconfig. The test makes a namespace.
//   - BULKHEAD_TEST_CLUSTER_IMAGE has git, and a user dev. Its tag "absent" is one that the nodes cannot pull.
//   - BULKHEAD_TEST_STORAGE_CLASS is "local" by default.
func onEachCluster(t *testing.T, test func(t *testing.T, c *cluster)) {
	t.Parallel()
	t.Run("stand-in", func(t *testing.T) {
		t.Parallel()
		test(t, standInCluster(t))
	})
	t.Run("real", func(t *testing.T) {
		devpod, err := exec.LookPath("devpod")
		if err != nil || os.Getenv("BULKHEAD_TEST_KUBECONFIG") == "" {
			t.Skip("this needs devpod from https://devpod.sh on PATH, and the cluster that test/rig/cluster/up.sh starts")
		}
		oneAtATime.Lock()
		t.Cleanup(oneAtATime.Unlock)
		test(t, realCluster(t, devpod))
	})
}

func storageClass() string { return cmp.Or(os.Getenv("BULKHEAD_TEST_STORAGE_CLASS"), "local") }

func newCluster(t *testing.T, devpod, kubectl string) *cluster {
	t.Helper()
	c := &cluster{namespace: unique("test"), kubeconfig: filepath.Join(t.TempDir(), "config")}
	c.machine = withDevPod(t, devpod).withoutEngine().with("KUBECONFIG="+c.kubeconfig, "HOSTCTL_KUBECTL="+kubectl)
	return c
}

func standInCluster(t *testing.T) *cluster {
	t.Helper()
	kubectl := filepath.Join(t.TempDir(), "kubectl")
	must(t, os.Symlink(standIn(t), kubectl))
	c := newCluster(t, standIn(t), kubectl)
	// The stand-in's kubectl needs the engine, on which hostctl finds nothing that is DevPod's.
	c.machine = c.with("DOCKER_HOST=" + c.variable("DEVPOD_DOCKER_HOST"))
	c.server, c.token, c.shortTimeout = fmt.Appendf(nil, `{"server": %q}`, t.TempDir()), "person", "8s"
	c.logIn("", "work")
	c.admin = filepath.Join(rig.Tree(t, map[string]string{"config": read(t, c.kubeconfig)}), "config")
	c.prepareFor(c.token)
	c.logIn(c.token, "work")
	return c
}

func realCluster(t *testing.T, devpod string) *cluster {
	t.Helper()
	kubectl, err := exec.LookPath("kubectl")
	must(t, err)
	c := newCluster(t, devpod, kubectl)
	c.admin, c.image, c.shortTimeout = os.Getenv("BULKHEAD_TEST_KUBECONFIG"), os.Getenv("BULKHEAD_TEST_CLUSTER_IMAGE"), "30s"
	c.isReal = true
	t.Cleanup(func() { c.kubectl("delete", "namespace", c.namespace, "--wait=false") })
	c.prepareFor("system:serviceaccount:" + c.namespace + ":person")
	c.kubectl("create", "serviceaccount", "person")
	rig.Until(t, "the account of the namespace's pods", func() bool { return c.kubectl("get", "serviceaccount/default", "--ignore-not-found") != "" })
	c.server = json.RawMessage(c.kubectl("config", "view", "--minify", "--flatten", "--output=jsonpath={.clusters[0].cluster}"))
	c.token = c.kubectl("create", "token", "person", "--duration=2h")
	c.logIn(c.token, "work")
	return c
}

// follow types the commands of one step of the guide, with the test's namespace and workspace in
// place of the guide's. They must succeed, and it returns what they printed.
func (c *cluster) follow(m *machine, step int, workspace string) string {
	c.t.Helper()
	steps := regexp.MustCompile(`(?m)^## `).Split(read(c.t, rig.Repository(c.t), "docs/guides/cluster.md"), -1)
	commands := strings.ReplaceAll(manual.Code(steps[step], manual.Host), "namespace agents", "namespace "+c.namespace)
	commands = regexp.MustCompile(`\bapp\b`).ReplaceAllString(commands, workspace)
	path := strings.Join([]string{filepath.Dir(rig.Hostctl(c.t)), filepath.Dir(c.variable("HOSTCTL_KUBECTL")), os.Getenv("PATH")}, ":")
	return rig.Output(c.t, m.with("PATH="+path).program("sh", "-ec", commands))
}

// prepareFor makes the namespace as the guide's administrator does, so that user has only the guide's role.
func (c *cluster) prepareFor(user string) {
	c.t.Helper()
	c.follow(c.with("KUBECONFIG="+c.admin, "USER="+user).in(rig.Repository(c.t)), 1, "")
}

// logIn writes the user's kubeconfig, whose only context is "work".
func (c *cluster) logIn(token, currentContext string) {
	must(c.t, os.WriteFile(c.kubeconfig, fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "Config", "current-context": %q,
		"contexts": [{"name": "work", "context": {"cluster": "test", "user": "person"}}],
		"clusters": [{"name": "test", "cluster": %s}], "users": [{"name": "person", "user": {"token": %q}}]}`, currentContext, c.server, token), 0o600))
}

func (c *cluster) asAdmin(args ...string) *exec.Cmd {
	return c.program(c.variable("HOSTCTL_KUBECTL"), append(args, "--kubeconfig="+c.admin, "--namespace="+c.namespace)...)
}

func (c *cluster) kubectl(args ...string) string {
	c.t.Helper()
	return rig.Output(c.t, c.asAdmin(args...))
}

// source makes a repository whose devcontainer.json has the cluster's image, and further members.
func (c *cluster) source(members ...string) string {
	c.t.Helper()
	members = append([]string{`"image": "` + c.image + `"`, `"remoteUser": "dev"`}, members...)
	return c.repository(unique("pod"), map[string]string{configPath: "{" + strings.Join(members, ",") + "}", "private.txt": "for no model\n"})
}

// on returns a command line that makes a workspace in the namespace.
func (c *cluster) on(command ...string) []string {
	return append([]string{command[0], "--provider=kubernetes", "--namespace=" + c.namespace}, command[1:]...)
}

func (c *cluster) make(args ...string) report {
	c.t.Helper()
	return c.up("up", c.on(append([]string{"up"}, args...)...)[1:]...)
}

// object has what the tests read of a pod or a claim.
type object struct {
	Metadata struct{ UID string }
	Spec     struct {
		StorageClassName             string
		AutomountServiceAccountToken *bool
		Containers                   []struct {
			Resources struct{ Requests, Limits quantities }
		}
	}
}

type quantities struct{ Memory, CPU string }

// objects returns those of a workspace's pod and claim that exist, in that order.
func (c *cluster) objects(pod string) []object {
	c.t.Helper()
	list := c.kubectl("get", "pod/"+pod, "persistentvolumeclaim/"+pod, "--ignore-not-found", "--output=json")
	return rig.JSON[struct{ Items []object }](c.t, cmp.Or(list, "{}")).Items
}

// evict does to a pod what draining its node does.
func (c *cluster) evict(pod string) {
	c.t.Helper()
	evict := c.asAdmin("create", "--raw=/api/v1/namespaces/"+c.namespace+"/pods/"+pod+"/eviction", "--filename=-")
	evict.Stdin = strings.NewReader(`{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "` + pod + `"}}`)
	rig.Output(c.t, evict)
}

// hasNoWorkspaces checks that failed creations have left no record and no clone.
func (c *cluster) hasNoWorkspaces() {
	c.t.Helper()
	equal(c.t, "DevPod's records", rig.Output(c.t, c.program(c.variable("HOSTCTL_DEVPOD"), "list", "--output=json")), "[]")
	c.leftNothing(c.data)
}
