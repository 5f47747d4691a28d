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

// BenchmarkHostctlList lists running clones on the stand-in for DevPod and a cluster. They are copies
// of one workspace that share its pod, so each is asked all that a real one is.
func BenchmarkHostctlList(b *testing.B) {
	const many = 200
	standIn, dir := rig.Program(b, "test/e2e/hostctl/standin"), b.TempDir()
	must(b, os.Symlink(standIn, filepath.Join(dir, "kubectl")))
	must(b, os.WriteFile(filepath.Join(dir, "config"), fmt.Appendf(nil,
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
	rig.Output(b, hostctl("one", "create", dir+"/project", "--branch=work", "--name=first", "--provider=kubernetes"))
	b.Cleanup(func() { rig.Output(b, hostctl("one", "delete", "first", "--force")) })
	sh(fmt.Sprintf(`cp -a one many; records=many/contexts/default/workspaces
		for i in $(seq 2 %d); do
			for clone in data/clones/first*; do cp -a "$clone" "data/clones/copy-$i${clone#*/first}"; done
			cp -a $records/first $records/copy-$i
			sed -i "s|\"first\"|\"copy-$i\"|; s|clones/first|clones/copy-$i|" $records/copy-$i/workspace.json
		done`, many))
	rig.Output(b, hostctl("one", "exec", "first", "--", "sh", "-ec", fmt.Sprintf("for i in $(seq 2 %d); do ln -s first /workspaces/copy-$i; done", many)))
	env = append(env, "STANDIN_DELAY="+devpodDelay)

	listing := func(home string, want int) Contender {
		return Timed(fmt.Sprint("list of ", want), 1, func() {
			var reports []struct {
				Provider string
				Agent    *contract.Status
				Work     *json.RawMessage
			}
			listed, complete := rig.Output(b, hostctl(home, "list", "--json")), 0
			must(b, json.Unmarshal([]byte(listed), &reports))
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
