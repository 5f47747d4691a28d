// Package feature_test brings the feature up with the reference devcontainer
// CLI, and reaches the agent as an editor and its clients would.
package feature_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"bulkhead/internal/contract"
	"bulkhead/test/rig"
)

// config is the part of a devcontainer.json that these tests use.
type config struct {
	Image               string                     `json:"image,omitempty"`
	ComposeFile         string                     `json:"dockerComposeFile,omitempty"`
	Service             string                     `json:"service,omitempty"`
	WorkspaceFolder     string                     `json:"workspaceFolder,omitempty"`
	RemoteUser          string                     `json:"remoteUser,omitempty"`
	ContainerUser       string                     `json:"containerUser,omitempty"`
	UpdateRemoteUserUID bool                       `json:"updateRemoteUserUID"`
	RunArgs             []string                   `json:"runArgs,omitempty"`
	RemoteEnv           map[string]string          `json:"remoteEnv,omitempty"`
	PostCreateCommand   string                     `json:"postCreateCommand,omitempty"`
	Features            map[string]json.RawMessage `json:"features"`
}

// project makes a folder called name that anyone may write to, with the feature
// and a devcontainer.json that gives it options.
func project(t *testing.T, name string, c config, options json.RawMessage) string {
	t.Helper()
	folder := filepath.Join(t.TempDir(), name)
	rig.Must(t, os.CopyFS(filepath.Join(folder, ".devcontainer/bulkhead"), os.DirFS(rig.Feature(t))))
	rig.Must(t, os.Chmod(folder, 0o777))
	c.Features = map[string]json.RawMessage{"./bulkhead": options}
	text, err := json.Marshal(c)
	rig.Must(t, err)
	rig.Must(t, os.WriteFile(filepath.Join(folder, ".devcontainer/devcontainer.json"), text, 0o644))
	return folder
}

// scenario brings up an entry of scenarios.json in a folder called name, on the
// rig's image in place of the stock one, and runs the entry's script.
func scenario(t *testing.T, entry, name string) rig.DevContainer {
	t.Helper()
	scripts := filepath.Join(rig.Repository(t), "devcontainer-feature/test/bulkhead")
	text, err := os.ReadFile(filepath.Join(scripts, "scenarios.json"))
	rig.Must(t, err)
	c := rig.JSON[map[string]config](t, string(text))[entry]
	if strings.HasPrefix(c.Image, "busybox:") {
		c.Image = rig.BusyBox(t).Name
	} else {
		c.Image = rig.Debian(t).Name
	}
	c.RunArgs = []string{"--network=none", "--memory=512m", "--pull=never"}

	folder := project(t, name, c, c.Features["bulkhead"])
	rig.Must(t, os.CopyFS(filepath.Join(folder, "checks"), os.DirFS(scripts)))
	dev := rig.Up(t, folder)
	rig.Output(t, dev.Terminal("checks/"+entry+".sh"))
	return dev
}

// forwarded returns the URLs that `bulkhead url` gives for a forwarded port.
func forwarded(t *testing.T, dev rig.DevContainer, port int) (base string, access contract.Access) {
	t.Helper()
	base = dev.Forward(t, port)
	rig.WaitHealthy(t, base)
	return base, rig.JSON[contract.Access](t, rig.Output(t, dev.Terminal("bulkhead", "url", "--json", "--base", base)))
}

func status(t *testing.T, dev rig.DevContainer) contract.Status {
	t.Helper()
	return rig.JSON[contract.Status](t, rig.Run(t, dev.Terminal("bulkhead", "status", "--json")).Stdout)
}

// writesAndReads shows that session serves the host's folder.
func writesAndReads(t *testing.T, session *rig.Session, folder, name string) {
	t.Helper()
	content := "written to " + name
	session.OK(t, "write_file", rig.Args{"path": name, "content": content})
	if got, err := os.ReadFile(filepath.Join(folder, name)); string(got) != content {
		t.Errorf("on the host, %s holds %q (%v)", name, got, err)
	}
	rig.Contains(t, session.OK(t, "read_multiple_files", rig.Args{"paths": []string{name}}).Text, content)
}
