package statedir_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"bulkhead/agent/internal/app/statedir"
	"bulkhead/agent/internal/fs/roots/rootstest"
)

func TestTheDirectoryIsTheNamedOneThenTheVolumesThenXDGs(t *testing.T) {
	volume := t.TempDir()
	t.Setenv("HOME", "/home/dev")
	for _, c := range []struct{ named, volume, xdg, want string }{
		{"/named", volume, "/xdg", "/named"},
		{"", volume, "/xdg", volume + "/state"},
		{"", volume + "/absent", "/xdg", "/xdg/bulkhead"},
		{"", volume + "/absent", "relative", "/home/dev/.local/state/bulkhead"},
	} {
		t.Setenv("XDG_STATE_HOME", c.xdg)
		if got, err := statedir.Locate(c.named, c.volume); err != nil || string(got) != c.want {
			t.Errorf("%+v: got %s, %v", c, got, err)
		}
	}
}

func TestPrepareMakesItPrivateAndRefusesANewerFormat(t *testing.T) {
	dir := statedir.Dir(filepath.Join(t.TempDir(), "state"))
	rootstest.Must(t, os.Mkdir(string(dir), 0o755))
	rootstest.Must(t, dir.Prepare())
	rootstest.Must(t, dir.Prepare())
	if info, err := os.Stat(string(dir)); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("%v, %v", info, err)
	}
	rootstest.Must(t, os.WriteFile(dir.Join("version"), []byte("2\n"), 0o600))
	if err := dir.Prepare(); err == nil || !strings.Contains(err.Error(), `format "2"`) {
		t.Errorf("error = %v", err)
	}
}

func TestASavedModeHoldsUntilTheConfigurationChanges(t *testing.T) {
	dir := statedir.Dir(t.TempDir())
	file := dir.DaemonMode()
	rootstest.Must(t, file.Save(statedir.SavedMode{Configured: "mcpPlan", Current: "mcpAct"}))
	if same, changed := file.Load("mcpPlan").Current, file.Load("other").Current; same != "mcpAct" || changed != "other" {
		t.Errorf("modes = %s, %s", same, changed)
	}
	rootstest.Must(t, file.RemoveUnlessSetByPerson())
	rootstest.Must(t, file.RemoveUnlessSetByPerson())
	if got := file.Load("mcpPlan").Current; got != "mcpPlan" {
		t.Errorf("mode = %s", got)
	}
}

func TestAHandoverFollowsNoLinkAndTakesNoOtherDirectory(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("changing a file's owner needs root")
	}
	volume, outside := t.TempDir(), t.TempDir()
	rootstest.Must(t, os.WriteFile(outside+"/file", nil, 0o600))
	dir, _ := statedir.Shared(volume)
	rootstest.Must(t, dir.Prepare())
	rootstest.Must(t, os.Symlink(outside, dir.Join("link")))
	rootstest.Must(t, os.Symlink(outside, volume+"/planted"))

	rootstest.Must(t, dir.ChownAll(1234, 1234))
	for _, other := range []string{volume + "/planted", outside} {
		if statedir.Dir(other).ChownAll(1234, 1234) == nil {
			t.Errorf("%s was handed over", other)
		}
	}
	for path, want := range map[string]int{string(dir): 1234, dir.Join("version"): 1234, outside: 0, outside + "/file": 0} {
		if uid, _, _ := statedir.Owner(path); uid != want {
			t.Errorf("%s belongs to %d", path, uid)
		}
	}
	if own, err := statedir.Locate("", volume); err != nil || own != dir+"-0" {
		t.Errorf("another user's directory is %s, %v", own, err)
	}
}

func TestAFolderOfOtherFilesIsNotTakenOver(t *testing.T) {
	dir := statedir.Dir(t.TempDir())
	rootstest.Must(t, os.WriteFile(dir.Join("notes.txt"), nil, 0o644))
	if err := dir.Prepare(); err == nil || !strings.Contains(err.Error(), "holds other files") {
		t.Errorf("error = %v", err)
	}
}
