package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"bulkhead/internal/contract"
	"bulkhead/test/rig"
)

// devpodDelay is how long the real DevPod takes to run a command in a workspace.
const devpodDelay = "1s"

// BenchmarkHostctlList lists running clones on the stand-in for DevPod and a cluster. Most are copies
// that share the pod of their original, so each is asked all that a real one is. There are several
// originals because Docker starts one command at a time in a container.
func BenchmarkHostctlList(b *testing.B) {
	const originals, many = 8, 200
	standIn, dir := rig.Program(b, "test/e2e/hostctl/standin"), b.TempDir()
	rig.Must(b, os.Symlink(standIn, filepath.Join(dir, "kubectl")))
	rig.Must(b, os.WriteFile(filepath.Join(dir, "config"), fmt.Appendf(nil,
		`{"current-context": "bench", "contexts": [{"name": "bench"}], "clusters": [{"cluster": {"server": %q}}], "users": [{}]}`, dir), 0o600))
	env := append(rig.Offline(b), "HOSTCTL_DEVPOD="+standIn, "HOSTCTL_KUBECTL="+dir+"/kubectl", "KUBECONFIG="+dir+"/config",
		"HOSTCTL_DATA_DIR="+dir+"/data", "HOSTCTL_IMAGE="+rig.Debian(b).Name, "HOSTCTL_TIMEOUT="+rig.Patience.String())
	hostctl := func(home string, args ...string) *exec.Cmd {
		cmd := exec.Command(rig.Hostctl(b), append([]string{"--devpod-home=" + filepath.Join(dir, home)}, args...)...)
		cmd.Env = env
		return cmd
	}
	sh := func(script string) {
		cmd := exec.Command("sh", "-ec", script)
		cmd.Dir = dir
		rig.Output(b, cmd)
	}

	sh(`git init -q project; cd project; echo here >note.txt; git add .; git -c user.name=Bench -c user.email=bench@example.test commit -qm Begin`)
	for i := range originals {
		name := fmt.Sprint("pod", i)
		rig.Output(b, hostctl("many", "create", dir+"/project", "--branch="+name, "--name="+name, "--provider=kubernetes"))
		b.Cleanup(func() { rig.Output(b, hostctl("many", "delete", name, "--force")) })
		if i == 0 {
			sh("cp -a many one")
		}
		eachCopy := fmt.Sprintf(`name=%s; for copy in $(seq -f "copy%%g-of-%d" 2 %d); do`, name, i, many/originals)
		sh(eachCopy + `
			records=many/contexts/default/workspaces
			for clone in data/clones/$name*; do cp -a "$clone" "data/clones/$copy${clone#*/$name}"; done
			cp -a $records/$name $records/$copy
			sed -i "s|\"$name\"|\"$copy\"|; s|clones/$name|clones/$copy|" $records/$copy/workspace.json
		done`)
		rig.Output(b, hostctl("many", "exec", name, "--", "sh", "-ec", eachCopy+" ln -s $name /workspaces/$copy; done"))
	}
	env = append(env, "STANDIN_DELAY="+devpodDelay)

	listing := func(home string, want int) Contender {
		return Timed(fmt.Sprint("list of ", want), 1, func() {
			var reports []struct {
				Provider string
				Agent    *contract.Status
				Work     *json.RawMessage
			}
			listed, complete := rig.Output(b, hostctl(home, "list", "--json")), 0
			rig.Must(b, json.Unmarshal([]byte(listed), &reports))
			for _, report := range reports {
				if report.Provider == "kubernetes" && report.Agent != nil && report.Agent.Running && report.Work != nil {
					complete++
				}
			}
			if complete != want {
				b.Fatalf("%d of %d reports are complete: %.2000s", complete, want, listed)
			}
		})
	}
	Compare(b, "List workspaces on a cluster, with "+devpodDelay+" for each call through DevPod", Milliseconds, 1, listing("many", many), listing("one", 1))
}
