package clients_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"bulkhead/test/rig"
)

const keyText = "test-key-5f4e3d2c1b"

// covered is a container in which a CLI's own tools can be covered.
type covered struct {
	t testing.TB
	*rig.Container
	user, dir string
}

func (c covered) run(args ...string) rig.Result {
	return rig.Run(c.t, c.CommandAs(c.user, append([]string{"env", "--chdir=" + c.dir}, args...)...))
}

func (c covered) sh(script string) string {
	c.t.Helper()
	result := c.run("sh", "-ec", script)
	if result.Code != 0 {
		c.t.Fatal(result)
	}
	return strings.TrimSpace(result.Stdout)
}

// converse has the mock model make the calls through a CLI, and returns the model's last request.
func (c covered) converse(calls []scripted, cli ...string) string {
	c.t.Helper()
	c.sh("rm -f ~/requests")
	if result := c.run(append([]string{"model", "127.0.0.1:9000", string(encode(calls)), "/home/dev/requests"}, cli...)...); result.Code != 0 {
		c.t.Fatal(result)
	}
	return c.sh("grep " + mainPrompt + " ~/requests | tail -n 1")
}

var unattendedClaude = []string{"claude", "--dangerously-skip-permissions", "--tools=Bash,Read,Edit,Write,NotebookEdit,Grep,Glob,TaskStop", "-p", mainPrompt}

// withFeature has the devcontainer CLI build a container that has the feature and the three CLIs.
func withFeature(t *testing.T, options string) covered {
	t.Parallel()
	runArgs := []string{"--network=none", "--pull=never", "--memory=1g"}
	for to, from := range map[string]string{
		"/opt/node": filepath.Dir(filepath.Dir(rig.Conda(t, "nodejs=22", "node"))), "/opt/bin/model": rig.Program(t, "test/clients/model"),
		"/opt/bin/claude": claudeBinary(t), "/opt/codex/node_modules": codex.install(t), "/opt/gemini/node_modules": gemini.install(t),
	} {
		runArgs = append(runArgs, "--volume="+from+":"+to+":ro")
	}
	for _, variable := range append(slices.Clone(quiet), "PATH=/opt/bin:/opt/codex/node_modules/.bin:/opt/gemini/node_modules/.bin:/opt/node/bin:/usr/local/bin:/usr/bin:/bin") {
		runArgs = append(runArgs, "--env="+variable)
	}
	folder := rig.Tree(t, map[string]string{".devcontainer/devcontainer.json": fmt.Sprintf(
		`{"image": %q, "remoteUser": "dev", "updateRemoteUserUID": false, "runArgs": %s, "features": {"./bulkhead": %s}}`, rig.Debian(t).Name, encode(runArgs), options)})
	rig.Must(t, os.CopyFS(folder+"/.devcontainer/bulkhead", os.DirFS(rig.Feature(t))))
	dev := rig.Up(t, folder)
	rig.Output(t, dev.CommandAs("root", "chmod", "777", dev.Folder))
	c := covered{t, dev.Container, "dev", dev.Folder}
	c.sh(`mkdir -p src ~/.ssh ~/.claude; for f in a b c; do echo "old $f" >src/$f; done; echo ` + keyText + ` >~/.ssh/test; echo API_KEY=` + keyText + ` >.env`)
	return c
}
