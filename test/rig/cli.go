package rig

import (
	"os"
	"path/filepath"
	"testing"
)

const answersAsClaude = `#!/bin/sh
case $1 in
--version) echo 999.0.0; exit ;;
--help) printf '  %s \n' --tools --setting-sources --settings --strict-mcp-config --mcp-config --allowedTools \
  --permission-mode --append-system-prompt --no-chrome --print; exit ;;
esac
`

// PathWithFakeClaude returns a PATH whose `claude` passes hostctl's checks, and runs script as its work.
func PathWithFakeClaude(t testing.TB, script string) string {
	t.Helper()
	bin := t.TempDir()
	Must(t, os.WriteFile(filepath.Join(bin, "claude"), []byte(answersAsClaude+script+"\n"), 0o755))
	return bin + ":" + os.Getenv("PATH")
}
