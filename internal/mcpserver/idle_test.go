package mcpserver_test

import (
	"bufio"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"bulkhead/internal/mcpserver"
)

// These tests run on a fake clock, so they call the handler with no network.

func openHandler(t *testing.T) http.Handler {
	return newFixture(mcpserver.Options{}).Handler(t.Context(), mcpserver.HTTPOptions{NoAuth: true})
}

func post(handler http.Handler, body, session string) *httptest.ResponseRecorder {
	req := httptest.NewRequest(http.MethodPost, "http://localhost/mcp", strings.NewReader(body))
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Mcp-Session-Id", session)
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, req)
	return response
}

func heapInUse() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAbandonedSessionsAreFreedAndIdleOnesStillWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		handler := openHandler(t)
		idle := post(handler, initialize("2025-06-18"), "").Header().Get("Mcp-Session-Id")
		before := heapInUse()
		for range 5000 {
			post(handler, initialize("2025-06-18"), "")
		}
		held := heapInUse() - before
		time.Sleep(time.Minute)
		if left := heapInUse() - before; held < 1<<20 || left > held/50 {
			t.Errorf("the sessions held %d bytes, and %d are left", held, left)
		}
		contains(t, post(handler, toolCall(1, "older", "{}"), idle).Body.String(), "done")
	})
}

type streamWriter struct {
	*httptest.ResponseRecorder
	body io.Writer
}

func (w streamWriter) Write(p []byte) (int, error)          { return w.body.Write(p) }
func (w streamWriter) WriteString(text string) (int, error) { return w.Write([]byte(text)) }

func TestAnIdleStreamIsNeverSilentForOverThirtySeconds(t *testing.T) {
	for _, path := range []string{"/sse", "/mcp"} {
		synctest.Test(t, func(t *testing.T) {
			handler := openHandler(t)
			req := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://localhost"+path, nil)
			req.Header.Set("Accept", "text/event-stream")
			req.Header.Set("Mcp-Session-Id", post(handler, initialize("2025-06-18"), "").Header().Get("Mcp-Session-Id"))
			stream, body := io.Pipe()
			defer stream.Close()
			go handler.ServeHTTP(streamWriter{httptest.NewRecorder(), body}, req)

			lines := bufio.NewReader(stream)
			for end := time.Now().Add(5 * time.Minute); time.Now().Before(end); {
				last := time.Now()
				if must(lines.ReadString('\n')); time.Since(last) > 30*time.Second {
					t.Fatalf("%s was silent for %s", path, time.Since(last))
				}
			}
		})
	}
}
