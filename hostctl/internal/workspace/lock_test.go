package workspace

import (
	"io"
	"os"
	"sync"
	"sync/atomic"
	"testing"
)

func TestALockHasOneHolderThoughItsFileComesAndGoes(t *testing.T) {
	h := Shared{LockDir: t.TempDir()}
	var holders atomic.Int32
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			for range 500 {
				if unlock, _ := h.tryLock("name"); unlock != nil {
					if holders.Add(1) > 1 || !h.IsCreating("name") {
						t.Error("the lock does not exclude others")
					}
					holders.Add(-1)
					unlock()
				}
			}
		})
	}
	all.Wait()

	unlock, err := h.Lock(t.Context(), "held", Console{Progress: io.Discard})
	if err != nil {
		t.Fatal(err)
	}
	defer unlock()
	h.removeIdleLocks()
	if left, _ := os.ReadDir(h.LockDir); len(left) != 1 || left[0].Name() != "held" {
		t.Errorf("the folder holds %v", left)
	}
}
