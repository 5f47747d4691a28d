package checkpoint

import (
	"crypto/rand"
	"strings"
)

// temporaryName is of the form that the file tools give their drafts.
func temporaryName() string { return ".bulkhead-" + rand.Text()[:12] + ".tmp" }

func isTemporary(name string) bool {
	return len(name) == len(".bulkhead-.tmp")+12 && strings.HasPrefix(name, ".bulkhead-") && strings.HasSuffix(name, ".tmp")
}
