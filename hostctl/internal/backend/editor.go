package backend

import (
	"encoding/hex"
	"net/url"

	"bulkhead/internal/fault"
)

// editorPrograms are the editors that can open a local container by its URI.
var editorPrograms = map[string]string{"vscode": "code", "vscode-insiders": "code-insiders", "cursor": "cursor"}

func checkEditor(ide string) error {
	if ide != "" && ide != "none" && editorPrograms[ide] == "" {
		return fault.New(fault.InvalidArgument, "only DevPod can set up the editor %s", ide).
			Next("Use vscode, vscode-insiders or cursor, or the devpod backend.")
	}
	return nil
}

// editorCommand opens dir in a container. VS Code names the container as KIND+HEX(TARGET).
func editorCommand(ide, kind, target, dir string) []string {
	uri := url.URL{Scheme: "vscode-remote", Host: kind + "+" + hex.EncodeToString([]byte(target)), Path: dir}
	return []string{editorPrograms[ide], "--folder-uri", uri.String()}
}
