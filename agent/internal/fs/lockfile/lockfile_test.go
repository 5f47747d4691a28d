package lockfile_test

import (
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"bulkhead/agent/internal/fs/lockfile"
)

func list(t *testing.T, dir string) []lockfile.Entry {
	t.Helper()
	entries, err := lockfile.List(dir)
	if err != nil {
		t.Fatal(err)
	}
	return entries
}

func TestAFileIsStaleOnceItsOwnerLetsGo(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "missing")
	if entries := list(t, dir); len(entries) != 0 {
		t.Fatalf("a missing directory lists %+v", entries)
	}
	file, err := lockfile.Create(filepath.Join(dir, "a"), []byte("busy"))
	if err != nil {
		t.Fatal(err)
	}
	if entries := list(t, dir); len(entries) != 1 || entries[0].Stale || entries[0].Name != "a" || string(entries[0].Content) != "busy" {
		t.Fatalf("a held file is listed as %+v", entries)
	}
	file.Abandon()
	entries := list(t, dir)
	if len(entries) != 1 || !entries[0].Stale {
		t.Fatalf("an abandoned file is listed as %+v", entries)
	}
	entries[0].Remove()
	if entries := list(t, dir); len(entries) != 0 {
		t.Fatalf("a removed file is listed as %+v", entries)
	}
}

func TestAFileIsNeverSeenStaleWhileItIsCreatedOrRemoved(t *testing.T) {
	dir, done := t.TempDir(), make(chan struct{})
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		defer close(done)
		for i := range 2000 {
			file, err := lockfile.Create(filepath.Join(dir, strconv.Itoa(i)), []byte("whole"))
			if err != nil {
				t.Error(err)
				return
			}
			file.Remove()
		}
	})
	for {
		select {
		case <-done:
			return
		default:
		}
		for _, entry := range list(t, dir) {
			if entry.Stale || string(entry.Content) != "whole" {
				t.Fatalf("a live file is listed as %+v", entry)
			}
		}
	}
}
