// Package cover brings the built-in tools of Claude Code, Codex and Gemini CLI under the daemon,
// when those run in the container.
//
// The CLI runs a hook before and after each tool, and the hook asks the daemon (hook.go,
// service.go). A command is handed to the daemon with the streams that the CLI opened for it
// (command.go). The CLI makes an edit itself, after the daemon has checked the paths and saved
// their content (files.go). Hooks run outside the sandbox and read the daemon's token from the
// state directory, so there is no credential that a command could take.
package cover

import (
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"bulkhead/internal/fault"
)

// NotCovered is the code of a call that is refused because it cannot be covered.
const NotCovered fault.Code = "NOT_COVERED"

// maxRequest bounds a request, which may hold a file that the CLI has read or is about to write.
const maxRequest = 32 << 20

type phase string

const (
	prompted phase = "prompted" // The person has sent a prompt.
	before   phase = "before"   // A tool is about to run.
	after    phase = "after"    // A tool has run.
	run      phase = "run"      // A command is to be run now.
)

// request is an event in a CLI, in terms that all of them share.
type request struct {
	Phase              phase
	CLI, Session, Tool string
	// Dir is the CLI's working directory.
	Dir    string
	Prompt string

	// Command is a shell command as the model wrote it.
	Command    string
	Background bool
	// Script is what the CLI has made of a command, for Shell to run with Env.
	Script, Shell string
	Env           []string

	// These are absolute paths. Found are those that a search has listed.
	Reads, Searches, Writes, Found []string
	// Input and Output are the tool's own JSON.
	Input, Output string
}

// reply is the daemon's answer to a request.
type reply struct {
	// Refusal, if set, is why the tool must not run.
	Refusal  string
	ExitCode int
	// Notices are for the model.
	Notices []string
	// HiddenGlobs are the patterns that a search must skip, and Shown are the found paths that are not hidden.
	HiddenGlobs, Shown []string
	// Output is the request's, with secrets masked.
	Output string
}

// ask sends a request and waits for its reply. A command's streams travel with the first byte.
func ask(conn *net.UnixConn, r request) (answer reply, err error) {
	var streams []byte
	if r.Phase == run {
		streams = unix.UnixRights(0, 1, 2)
	}
	if _, _, err = conn.WriteMsgUnix([]byte{'\n'}, streams, nil); err == nil {
		err = json.NewEncoder(conn).Encode(r)
	}
	if err == nil {
		err = json.NewDecoder(conn).Decode(&answer)
	}
	if err != nil {
		return answer, fault.New(NotCovered, "Bulkhead's daemon stopped answering: %w", err).Next("Check what was done, and try again.")
	}
	if answer.Refusal != "" {
		return answer, errors.New(answer.Refusal)
	}
	return answer, nil
}

// receive reads a request. The caller closes the streams, also after an error.
func receive(conn *net.UnixConn) (r request, streams []*os.File, err error) {
	control := make([]byte, unix.CmsgSpace(3*4))
	_, n, _, _, err := conn.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return r, nil, err
	}
	messages, _ := unix.ParseSocketControlMessage(control[:n]) // The kernel wrote them.
	for _, message := range messages {
		fds, _ := unix.ParseUnixRights(&message) // Any other message holds no stream.
		for _, fd := range fds {
			streams = append(streams, os.NewFile(uintptr(fd), "a CLI's stream"))
		}
	}
	err = json.NewDecoder(io.LimitReader(conn, maxRequest)).Decode(&r)
	if err == nil && r.Phase == run && len(streams) != 3 {
		err = errors.New("a command came without its streams")
	}
	return r, streams, err
}
