package hostctl

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

// saysWhy waits until a call on the bridge fails with this cause. The first may only find the link broken.
func saysWhy(t *testing.T, session *rig.Session, wants ...string) {
	t.Helper()
	rig.Wait(t, "the bridge to say why the workspace is down", func() error {
		reply := session.Call(t, "get_mode", nil)
		for _, want := range wants {
			if !reply.IsError || !strings.Contains(reply.Text, want) {
				return errors.New(reply.Text)
			}
		}
		return nil
	})
}

func hidesPrivate(t *testing.T, session *rig.Session) {
	t.Helper()
	reply := session.Call(t, "read_multiple_files", rig.Args{"paths": []string{"note.txt", "private.txt"}}).String()
	if !strings.Contains(reply, "written on the host") || strings.Contains(reply, "for no model") {
		t.Errorf("want only note.txt, got %s", reply)
	}
}

func TestGuideToACluster(t *testing.T) {
	onEachCluster(t, func(t *testing.T, c *cluster) {
		// The user's kubeconfig is in its usual place.
		home := rig.Tree(t, map[string]string{".kube/config": read(t, c.kubeconfig)})
		source := c.source()
		name := filepath.Base(source)
		c.git(home, "clone", "file://"+source)
		user := c.with("HOME="+home, "KUBECONFIG=").in(filepath.Join(home, name))
		user.forget(name)
		c.follow(user, 2, name)
		equal(t, "the limit", user.status(name).MemoryLimitBytes, 1<<30)
		user.sh(name, "echo new >draft.txt")

		// The workspace stays where it is when KUBECONFIG names another file.
		rig.Contains(t, c.follow(user.with("KUBECONFIG="+filepath.Join(home, "other")), 3, name), "mcp", "+new", "Deleted "+name)
		// The origin is on this machine, so the work goes there.
		rig.Contains(t, c.git(source, "log", "--branches", "--patch"), "+new")
		c.hasNoWorkspaces()
	})
}

func TestAClusterWorkspaceKeepsItsSettingsFilesAndUndoFromPodToPod(t *testing.T) {
	onEachCluster(t, func(t *testing.T, c *cluster) {
		source := c.source()
		made := c.make(source, "--branch=work", "--memory=512m", "--cpus=1", "--storage-class="+storageClass(), "--shell", "--", "--hide=private.txt")
		name, pod, limits := made.Name, made.Container, quantities{Memory: "512Mi", CPU: "1"}
		first := c.objects(pod)
		equal(t, "requests and limits", first[0].Spec.Containers[0].Resources, struct{ Requests, Limits quantities }{limits, limits})
		equal(t, "the pod gets a token", *first[0].Spec.AutomountServiceAccountToken, false)
		equal(t, "the storage class", first[1].Spec.StorageClassName, storageClass())
		equal(t, "the agent's user", made.Agent.User, "dev")
		equal(t, "the default provider", rig.JSON[[]struct{ Default bool }](t, c.ok("provider", "list", "--json"))[0].Default, true)

		// The workspace stays where it is when kubectl is pointed elsewhere.
		c.logIn(c.token, "elsewhere")
		rig.Contains(t, c.ok("list"), name, "devpod/kubernetes", "512MiB")
		rig.Contains(t, c.ok("logs", name, "--container"), "Container started")
		checks := c.run("doctor", name).Stdout
		if rig.Contains(t, checks, "512.0 MiB"); c.isReal {
			rig.Contains(t, checks, "memory.oom.group is 1")
		}
		token := c.forwardsTheAgent(name).Agent.Token
		c.ok("forward", name, "--stop")

		session := c.bridge(name)
		hidesPrivate(t, session)
		rig.Contains(t, session.OK(t, "inspect_resource_limits", nil).Text, "536870912")
		rig.Contains(t, session.OK(t, "shell_exec", rig.Args{"command": "tail /dev/zero", "timeout": rig.Patience.Milliseconds()}).Text, "memory_guard")
		equal(t, "the pod after a runaway", c.objects(pod)[0].Metadata.UID, first[0].Metadata.UID)
		session.OK(t, "shell_exec", rig.Args{"command": "echo kept >draft.txt"})
		session.OK(t, "shell_exec", rig.Args{"command": "rm note.txt"})

		c.ok("stop", name)
		equal(t, "objects after a stop", len(c.objects(pod)), 1)
		equal(t, "a problem after a stop", strings.Contains(c.ok("status", name), "Problem"), false)
		saysWhy(t, session, "hostctl start "+name)
		c.ok("start", name)
		session.OK(t, "restore_checkpoint", nil)
		hidesPrivate(t, session)
		equal(t, "the files and the token", c.sh(name, "cat draft.txt /var/lib/bulkhead/state/token"), "kept\n"+token)

		c.evict(pod)
		saysWhy(t, session, "evicted", "hostctl start "+name)
		resized := rig.JSON[report](t, c.ok("up", name, "--memory=400m", "--json"))
		equal(t, "the new limit", resized.MemoryLimitBytes, 400<<20)
		equal(t, "the limit that was not given", c.objects(pod)[0].Spec.Containers[0].Resources.Limits.CPU, "1")
		hidesPrivate(t, session)

		c.kubectl("delete", "pod/"+pod)
		rig.Contains(t, c.ok("status", name), "stopped", "deleted by something other than hostctl")
		rig.Contains(t, c.ok("logs", name), "rm note.txt")
		equal(t, "objects after reading a stopped workspace", len(c.objects(pod)), 1)
		c.ok("start", name)
		rig.Contains(t, c.ok("diff", name), "+kept")
		c.fails(refused, "draft.txt", "delete", name)
		c.ok("take", name)
		equal(t, "the work that was taken", c.git(source, "show", "work:draft.txt"), "kept")
		c.ok("delete", name)
		rig.Until(t, "the pod and its claim to go", func() bool { return len(c.objects(pod)) == 0 })
		c.hasNoWorkspaces()
	})
}

func TestAClusterPodThatTheKubeletEvictsIsReplacedAndKeepsTheProvidersTemplate(t *testing.T) {
	onEachCluster(t, func(t *testing.T, c *cluster) {
		template := filepath.Join(rig.Tree(t, map[string]string{"pod.yaml": `spec:
  volumes: [{name: scratch, emptyDir: {sizeLimit: 1Mi}}]
  containers: [{name: devpod, volumeMounts: [{name: scratch, mountPath: /scratch}]}]`}), "pod.yaml")
		c.ok("provider", "add", "kubernetes", "-o", "POD_MANIFEST_TEMPLATE="+template)
		// The feature brings such a volume, and DevPod adds a container to fill it, which the quota also checks.
		c.kubectl("create", "quota", "memory", "--hard=limits.memory=1Gi")
		source := c.source(`"runArgs": ["--memory=300m"]`, `"postCreateCommand": "test ! -e broken"`,
			`"mounts": ["source=bulkhead-${devcontainerId},target=/var/lib/bulkhead,type=volume"]`)
		made := c.make(source, "--branch=work", "--", "--read-only")
		equal(t, "the limit from runArgs", made.MemoryLimitBytes, 300<<20)

		// A client has none of hostctl's variables, and no KUBECONFIG.
		client := exec.Command(made.Command[0], made.Command[1:]...)
		client.Env = []string{"HOME=" + t.TempDir(), "DOCKER_HOST=" + c.variable("DOCKER_HOST"), "PATH=" + os.Getenv("PATH"), "DEVPOD_DISABLE_TELEMETRY=true"}
		session := rig.Stdio(t, client)
		readsNote(t, session)
		c.sh(made.Name, "echo kept >draft.txt; head -c 2000000 /dev/zero >/scratch/large")
		rig.Until(t, "the eviction", func() bool { return strings.Contains(c.ok("status", made.Name), "exceeds the limit") })
		saysWhy(t, session, "its pod was evicted", `"scratch"`)
		c.fails(notRun, "its pod was evicted", "exec", made.Name, "--", "true")
		c.ok("start", made.Name)
		rig.Contains(t, session.OK(t, "read_multiple_files", rig.Args{"paths": []string{"draft.txt"}}).Text, "kept")
		session.Refused(t, "set_mode", rig.Args{"mode": "mcpAct"}, "read-only")

		c.logIn("expired", "work")
		rig.Contains(t, c.ok("status", made.Name), "unknown", "login has expired")
		c.fails(unavailable, "login has expired", "start", made.Name)
		c.fails(refused, "could not be checked", "delete", made.Name)
		c.logIn(c.token, "work")

		// Each pod runs the hooks again, and one that fails must not lock the work in.
		c.sh(made.Name, "touch broken")
		c.ok("stop", made.Name)
		rig.Contains(t, c.ok("diff", made.Name), "+kept")
	})
}

func TestAClusterGivesTheCauseOfAPodThatCannotStart(t *testing.T) {
	onEachCluster(t, func(_ *testing.T, c *cluster) {
		source := c.source()
		// DevPod alone would wait for ten minutes.
		c.machine = c.with("HOSTCTL_BUILD_TIMEOUT=3m")
		c.fails(failed, "Insufficient memory", c.on("up", source, "--branch=large", "--memory=4000g", "--timeout="+c.shortTimeout)...)

		c.logIn("expired", "work")
		c.fails(unavailable, "login has expired", c.on("up", source, "--branch=late")...)
		c.logIn(c.token, "work")
		c.fails(unavailable, "ask the cluster's administrator", "up", source, "--branch=foreign", "--provider=kubernetes", "--namespace=default")
		c.fails(unavailable, "nowhere", c.on("up", source, "--branch=lost", "--kube-context=nowhere")...)

		c.image = c.image[:strings.LastIndex(c.image, ":")] + ":absent"
		c.fails(failed, "Pull", c.on("up", c.source(), "--branch=absent", "--memory=200m")...)

		c.kubectl("create", "quota", "memory", "--hard=limits.memory=1Gi")
		c.fails(failed, "exceeded quota: memory, requested: limits.memory=2Gi", c.on("up", source, "--branch=default")...)
		c.hasNoWorkspaces()
	})
}

func TestWhatAClusterCannotEnforceIsRefusedByName(t *testing.T) {
	onEachCluster(t, func(_ *testing.T, c *cluster) {
		source := c.source()
		c.fails(usage, "--network", c.on("up", source, "--network=none")...)
		c.fails(refused, "an allowlist cannot be enforced", c.on("up", source, "--allow=example.com")...)
		c.fails(refused, `runArgs "--network", runArgs "--cap-drop"`, c.on("up", c.source(`"runArgs": ["--network=none", "--cpus", "1", "--cap-drop", "ALL"]`))...)
		c.fails(refused, `mounts "readonly,target=/a,type=volume", mounts "target=/b,type=tmpfs"`,
			c.on("up", c.source(`"mounts": ["type=volume,target=/a,readonly", "type=tmpfs,target=/b"]`), "--trust")...)
		c.fails(usage, "--namespace", "up", source, "--provider=kubernetes", "--namespace=Not_One")
		c.fails(usage, "--provider kubernetes", "up", source, "--backend=devpod", "--storage-class=fast")
		c.with("KUBECONFIG=/one:/two").fails(usage, "several files", c.on("up", source)...)
		c.hasNoWorkspaces()
	})
}

func TestARunOnAClusterNeedsLeaveToGoWithoutAnAllowlist(t *testing.T) {
	onEachCluster(t, func(t *testing.T, c *cluster) {
		source, name := c.source(), unique("run")
		c.machine = c.with("PATH=" + rig.PathWithFakeClaude(t, rig.Hostctl(t)+" exec "+name+" -- sh -c 'echo done >result.txt'"))
		run := c.on("run", "claude", source, "-p", "Work", "--name="+name, "--memory=300m")
		c.fails(refused, "--network bridge", run...)
		c.fails(refused, "--in-place", append(run, "--network=bridge", "--in-place")...)

		c.forget(name)
		result := c.run(append(run, "--network=bridge")...)
		equal(t, "the exit code", result.Code, 0)
		rig.Contains(t, result.Stderr, "has no allowlist", "result.txt", "hostctl take "+name)

		// The stand-in's kernel would end only the one process.
		if c.isReal {
			c.ok("start", name)
			c.run("exec", name, "--", "tail", "/dev/zero")
			rig.Until(t, "the kernel's kill", func() bool { return strings.Contains(c.ok("status", name), "ran out of memory") })
			rig.Contains(t, c.ok("diff", name), "+done")
		}
	})
}

func TestAPodWhoseSettingsAreLostGetsNoAgent(t *testing.T) {
	t.Parallel()
	c := standInCluster(t)
	name := c.make(c.source(), "--memory=300m", "--", "--hide=private.txt").Name
	c.ok("stop", name)

	other := c.with("HOSTCTL_DATA_DIR=" + t.TempDir())
	other.fails(refused, "they are not in hostctl's data directory", "start", name)
	other.fails(refused, "they are not in hostctl's data directory", "up", name, "--shell")
	other.bridge(name).Refused(t, "get_mode", nil, "--data-dir")
	other.fails(failed, "--bogus", "up", name, "--", "--bogus")
	// The agent is in the pod now, and refuses by itself.
	rig.Contains(t, other.run("exec", name, "--", "bulkhead", "start").Stderr, "hostctl keeps this workspace's settings")
	rig.Contains(t, other.run("exec", name, "--", "bulkhead", "stdio").Stderr, "hostctl keeps this workspace's settings")

	kept, err := filepath.Glob(filepath.Join(c.data, "settings", "*.json"))
	must(t, err)
	good := read(t, kept[0])
	write(t, "/", map[string]string{kept[0]: `{"version": 2}`})
	c.fails(usage, "version 2", "start", name)
	write(t, "/", map[string]string{kept[0]: good})
	hidesPrivate(t, c.bridge(name))
}

func TestAPodThatAnOlderHostctlMadeKeepsItsStateFromItsNextStart(t *testing.T) {
	t.Parallel()
	c, name := standInCluster(t), unique("older")
	c.ok("provider", "add", "kubernetes", "-o", "RESOURCES=limits.memory=300Mi", "-o", "KUBERNETES_NAMESPACE="+c.namespace)
	c.forget(name)
	rig.Output(t, c.program(standIn(t), "up", c.source(), "--id="+name, "--provider=kubernetes", "--devcontainer-path="+configPath))
	equal(t, "the provider's limit", rig.JSON[report](t, c.ok("up", name, "--shell", "--json")).MemoryLimitBytes, 300<<20)

	c.ok("stop", name)
	restarted := rig.JSON[report](t, c.ok("start", name, "--json"))
	if !restarted.Agent.Shell || restarted.MemoryLimitBytes != 300<<20 {
		t.Errorf("after a restart: %+v %+v", restarted, restarted.Agent)
	}
	rig.Contains(t, c.sh(name, "cat /proc/mounts"), " /var/lib/bulkhead ")
}
