package contextscan

import (
	"io"
	"os"
	"slices"
	"strings"

	"bulkhead/agent/internal/fs/roots"
	"bulkhead/agent/internal/fs/text"
	"bulkhead/agent/internal/fs/walk"
)

// maxSampled bounds the entries of a directory that are looked at for a script.
const maxSampled = 256

// hasScripts reports whether e is a bin, build or env directory with a script directly in it.
// Projects keep their own scripts there, and git's index does not show those outside a
// repository or before they are added.
func hasScripts(e *walk.Entry) bool {
	if e.Name != "bin" && e.Name != "build" && e.Name != "env" {
		return false
	}
	dir, err := e.Dir().Sub(e.Name)
	if err != nil {
		return false // The walk cannot measure it either.
	}
	defer dir.Close()
	names, _ := dir.Names(maxSampled)
	return slices.ContainsFunc(names, func(name string) bool { return isScript(dir, name) })
}

func isScript(dir roots.Dir, name string) bool {
	file, _, err := dir.OpenRegular(name, os.O_RDONLY)
	if err != nil {
		return false
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, 8)) // Eight bytes hold a byte order mark and two characters.
	return strings.HasPrefix(text.Decode(head), "#!") || hasExtension(strings.ToLower(name), "sh bash zsh py rb pl ps1 bat cmd")
}
