package workspace

import (
	"encoding/hex"
	"encoding/json"
	"net/url"

	"bulkhead/agent/contract"
	"bulkhead/agent/fault"
	"bulkhead/hostctl/internal/devcontainer"
)

// editorCommand returns the command of an editor that opens a local container by URI, or "".
func editorCommand(ide string) string {
	switch ide {
	case "vscode":
		return "code"
	case "vscode-insiders":
		return "code-insiders"
	case "cursor":
		return "cursor"
	}
	return ""
}

func noEditor(ide string) bool { return ide == "" || ide == "none" }

// checkEditor refuses an editor that only DevPod could set up.
func checkEditor(backend Backend, ide string) error {
	if !noEditor(ide) && editorCommand(ide) == "" && backend != DevPod {
		return fault.New(fault.InvalidArgument, "only DevPod can set up the editor %s", ide).
			Next("Use vscode, vscode-insiders or cursor, or the devpod backend.")
	}
	return nil
}

// EditorLine returns the command that opens the workspace in an editor, or ""
// if none was asked for.
func (w Workspace) EditorLine(ide string) string {
	switch {
	case noEditor(ide):
		return ""
	case w.Backend == DevPod:
		return contract.ShellLine([]string{"devpod", "up", w.Name, "--ide", ide})
	}
	target, _ := json.Marshal(struct { // A string always encodes.
		Name string `json:"containerName"`
	}{w.Container})
	authority := "attached-container+" + hex.EncodeToString(target)
	if w.kind == devcontainerKind {
		authority = "dev-container+" + hex.EncodeToString([]byte(w.local.Labels[devcontainer.FolderLabel]))
	}
	uri := url.URL{Scheme: "vscode-remote", Host: authority, Path: w.Dir}
	return contract.ShellLine([]string{editorCommand(ide), "--folder-uri", uri.String()})
}
