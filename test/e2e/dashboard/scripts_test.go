package dashboard

import (
	"os/exec"
	"path/filepath"
	"testing"

	"bulkhead/test/rig"
)

func checkPage(t *testing.T, program string, args ...string) {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir = filepath.Join(rig.Repository(t), "agent/internal/observe/dashboard")
	rig.Output(t, cmd)
}

func TestThePagesScriptsTypeCheck(t *testing.T) {
	checkPage(t, rig.NPM(t, "typescript@7.1.2", "tsc"), "--project", "tsconfig.json")
}

func TestThePageIsLintedAndFormatted(t *testing.T) {
	checkPage(t, rig.NPM(t, "@biomejs/biome@2.6.11", "biome"), "ci", "--error-on-warnings", "--colors=off")
}
