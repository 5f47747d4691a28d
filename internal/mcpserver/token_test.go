package mcpserver_test

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"bulkhead/internal/mcpserver"
)

func TestRacingServersAgreeOnOnePrivateToken(t *testing.T) {
	file := mcpserver.TokenFile(filepath.Join(t.TempDir(), "token"))
	tokens := make([]string, 8)
	var loads sync.WaitGroup
	for i := range tokens {
		loads.Go(func() { tokens[i] = must(file.Load()) })
	}
	loads.Wait()
	if first := tokens[0]; len(first) < 26 || strings.Join(tokens, "") != strings.Repeat(first, len(tokens)) {
		t.Errorf("tokens = %q", tokens)
	}
	if err := file.Rotate(); err != nil || must(file.Load()) == tokens[0] {
		t.Errorf("the token was not replaced: %v", err)
	}
	if mode := must(os.Stat(string(file))).Mode(); mode != 0o600 {
		t.Errorf("mode = %s", mode)
	}
}
