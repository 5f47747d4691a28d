package rig_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"bulkhead/test/rig"
)

func TestCachedFillsOnceAndForgetsAnUnfinishedFill(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Run("unfinished", func(t *testing.T) {
		rig.Cached(t, "entry", func(dir string) {
			rig.Output(t, exec.Command("touch", filepath.Join(dir, "half")))
			t.SkipNow()
		})
	})

	var fills atomic.Int32
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			dir := rig.Cached(t, "entry", func(string) { fills.Add(1) })
			if _, err := os.Stat(filepath.Join(dir, "half")); err == nil {
				t.Error("the unfinished fill's file is still there")
			}
		})
	}
	callers.Wait()
	if fills.Load() != 1 {
		t.Errorf("filled %d times", fills.Load())
	}
}

func TestImagesHaveGitOnlyWherePromised(t *testing.T) {
	for _, c := range []struct {
		image rig.Image
		want  string
	}{{rig.Debian(t), "dev git"}, {rig.BusyBox(t), "dev"}} {
		got := rig.Docker(t, "run", "--rm", "--pull=never", "--network=none", "--user=1000", c.image.Name,
			"sh", "-c", `echo $(id -un) $(command -v git >/dev/null && echo git)`)
		if got != c.want {
			t.Errorf("%s printed %q, want %q", c.image.Name, got, c.want)
		}
	}
}
