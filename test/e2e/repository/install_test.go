package repository_test

import (
	"crypto/rand"
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

const version = "9.8.7"

func TestInstallHasStaticAgentsForBothArchitecturesAndOutlivesItsClone(t *testing.T) {
	t.Parallel()
	folder, prefix := clone(t), filepath.Join(t.TempDir(), "my tools")
	// The second install is an upgrade.
	for range 2 {
		printed := rig.Output(t, exec.Command("make", "-C", folder, "install", "PREFIX="+prefix, "VERSION="+version))
		rig.Contains(t, printed, "put "+prefix+"/bin first on your PATH")
	}

	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		agent, err := elf.Open(filepath.Join(prefix, "lib/bulkhead/feature/bin/bulkhead-linux-"+arch))
		rig.Must(t, err)
		dynamic := slices.ContainsFunc(agent.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
		if agent.Machine != machine || dynamic {
			t.Errorf("the %s agent is for %v, dynamic: %t", arch, agent.Machine, dynamic)
		}
		rig.Must(t, agent.Close())
	}
	rig.Output(t, exec.Command("diff", "-r", "-x", "bin", "-I", `"version"`,
		filepath.Join(folder, "devcontainer-feature/src/bulkhead"), filepath.Join(prefix, "lib/bulkhead/feature")))
	rig.Must(t, os.RemoveAll(folder))
	worksFrom(t, prefix)
}

// worksFrom checks an installation of this test's version, which has only itself to rely on.
func worksFrom(t *testing.T, prefix string) {
	t.Helper()
	for _, program := range []string{"hostctl", "bulkhead"} {
		rig.Contains(t, rig.Output(t, exec.Command(filepath.Join(prefix, "bin", program), "--version")), version)
	}
	shell := exec.Command(filepath.Join(prefix, "bin/bulkhead-shell"), "echo $((6 * 7))")
	shell.Env = rig.Environment(t)
	if got := rig.Output(t, shell); got != "42" {
		t.Errorf("bulkhead-shell printed %q", got)
	}

	image, env := rig.BusyBox(t), rig.Offline(t)
	hostctl := func(args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(prefix, "bin/hostctl"), args...)
		cmd.Env = env
		return cmd
	}
	name := "installed-" + strings.ToLower(rand.Text()[:8])
	rig.Output(t, hostctl("up", rig.Tree(t, map[string]string{"note": "from the host"}), "--name", name, "--image", image.Name, "--network", "none"))
	t.Cleanup(func() { rig.Output(t, hostctl("delete", name, "--force")) })
	reply := rig.Stdio(t, hostctl("mcp", name)).OK(t, "read_multiple_files", rig.Args{"paths": []string{"note"}})
	rig.Contains(t, reply.Text, "from the host")
}
