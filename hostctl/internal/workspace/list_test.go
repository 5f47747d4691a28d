package workspace_test

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"bulkhead/hostctl/internal/guest"
	"bulkhead/hostctl/internal/workspace"
	"bulkhead/hostctl/internal/workspace/workspacetest"
)

// The clock is synctest's, so the times are exact and take no time.
func TestAListAsksABoundedNumberAtOnceAndDoesNotWaitForOneThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend := workspacetest.New("fake")
		host := workspacetest.Host(t, backend)
		host.Limits.Query = 30 * time.Second
		var asked atomic.Int64
		var tooMany atomic.Bool
		for i := range 200 {
			backend.Add(workspace.Workspace{Name: fmt.Sprintf("w%03d", i)}).OnRun = func(context.Context, guest.Command) (int, error) {
				if asked.Add(1) > 24 {
					tooMany.Store(true)
				}
				time.Sleep(time.Second)
				asked.Add(-1)
				return 0, nil
			}
		}
		backend.Add(workspace.Workspace{Name: "hangs"}).Hangs = true

		began := time.Now()
		var parts []string
		var last workspace.Report
		err := host.ListInParts(t.Context(), workspace.Console{Progress: io.Discard}, func(part []workspace.Report, waiting []string) {
			parts, last = append(parts, fmt.Sprint(len(part), waiting, time.Since(began))), part[0]
		})
		if want := []string{"200 [hangs] 12s", "1 [] 30s"}; err != nil || !slices.Equal(parts, want) || tooMany.Load() {
			t.Errorf("got %q, %v, with too many at once: %t; want %q", parts, err, tooMany.Load(), want)
		}
		if !strings.Contains(last.Problem, "did not finish within 30s") {
			t.Errorf("the one that hangs is listed as %+v", last)
		}
	})
}
