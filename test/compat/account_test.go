package compat_test

import (
	"crypto/rand"
	"os/exec"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

// account runs one version's programs on this machine, with a home directory of its own.
type account struct {
	version
	t   *testing.T
	env []string
	dir string // the working directory
}

func newAccount(t *testing.T, v version, env []string) account {
	identity := rig.Tree(t, map[string]string{"config": "[user]\nname = Tester\nemail = tester@example.com\n"})
	return account{v, t, append(env, "GIT_CONFIG_GLOBAL="+identity+"/config", "HOSTCTL_DEVPOD=none", "HOSTCTL_PULL=never", "HOSTCTL_TIMEOUT="+rig.Patience.String()), t.TempDir()}
}

// command returns bulkhead or hostctl with arguments.
func (a account) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(a.program(program), args...)
	cmd.Env, cmd.Dir = a.env, a.dir
	return cmd
}

func (a account) run(program string, args ...string) string {
	a.t.Helper()
	return rig.Output(a.t, a.command(program, args...))
}

func (a account) sh(script string) string {
	a.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Env, cmd.Dir = a.env, a.dir
	return rig.Output(a.t, cmd)
}

// newHost returns an account that has the engine, and a repository as its working directory.
func newHost(t *testing.T, v version, env []string) (host account, workspace string) {
	host = newAccount(t, v, append(env, "HOSTCTL_DATA_DIR="+t.TempDir(), "HOSTCTL_IMAGE="+rig.Debian(t).Name))
	host.sh("git init -q -b main; echo first >a.txt; git add .; git commit -qm first")
	workspace = "compat-" + strings.ToLower(rand.Text()[:8])
	t.Cleanup(func() { rig.Run(t, host.command("hostctl", "delete", "--force", workspace)) })
	return host, workspace
}
