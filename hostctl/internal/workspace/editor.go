package workspace

import (
	"encoding/hex"
	"encoding/json"
	"net/url"

	"bulkhead/agent/contract"
	"bulkhead/agent/fault"
)

// editorCommand knows the editors that open a local container by URI.
func editorCommand(ide string) (string, bool) {
	command, ok := map[string]string{"vscode": "code", "vscode-insiders": "code-insiders", "cursor": "cursor", "": "", "none": ""}[ide]
	return command, ok
}

// checkEditor refuses an editor that only DevPod could set up.
func checkEditor(backend Backend, ide string) error {
	if _, ok := editorCommand(ide); !ok && backend != DevPod {
		return fault.New(fault.InvalidArgument, "only DevPod can set up the editor %s", ide).
			Next("Use vscode, vscode-insiders or cursor, or the devpod backend.")
	}
	return nil
}

// EditorLine returns the command that opens the workspace in an editor, or ""
// if none was asked for.
func (w Workspace) EditorLine(ide string) string {
	command, _ := editorCommand(ide)
	switch {
	case ide == "" || ide == "none":
		return ""
	case w.Backend == DevPod:
		return contract.ShellLine([]string{"devpod", "up", w.Name, "--ide", ide})
	}
	target, _ := json.Marshal(map[string]string{"containerName": w.Container}) // Strings always encode.
	authority := "attached-container+" + hex.EncodeToString(target)
	if w.kind == devcontainerKind {
		authority = "dev-container+" + hex.EncodeToString([]byte(w.Folder))
	}
	uri := url.URL{Scheme: "vscode-remote", Host: authority, Path: w.Dir}
	return contract.ShellLine([]string{command, "--folder-uri", uri.String()})
}
