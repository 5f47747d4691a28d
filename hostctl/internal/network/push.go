package network

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
)

// A push starts with lines that each have their length in front, as four hexadecimal digits. A length
// of 0 ends them, and the objects follow. See gitprotocol-pack(5).
var (
	refUpdate   = regexp.MustCompile(`^(?:[0-9a-f]{40}|[0-9a-f]{64}) ([0-9a-f]{40}|[0-9a-f]{64}) (\S+)$`)
	shallowLine = regexp.MustCompile(`^shallow [0-9a-f]{40,64}$`)

	errUnreadablePush = errors.New("hostctl passes on only plain pushes, with no signature or push options")
)

// checkPush refuses a push that does anything but create or move one branch. It leaves the request's body as it was.
func checkPush(r *http.Request, branch string) error {
	const maxCommands = 1 << 20
	if r.Header.Get("Content-Encoding") != "" {
		return errUnreadablePush
	}
	var consumed bytes.Buffer
	commands := io.TeeReader(io.LimitReader(r.Body, maxCommands), &consumed)
	for {
		line, more, err := readPacket(commands)
		if err != nil {
			return errUnreadablePush
		} else if !more {
			break
		}
		line, capabilities, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\x00")
		switch update := refUpdate.FindStringSubmatch(line); {
		// On some servers, a push option can merge the branch or run a pipeline.
		case strings.Contains(capabilities, "push-options"), update == nil && !shallowLine.MatchString(line):
			return errUnreadablePush
		case update == nil:
		case update[2] != "refs/heads/"+branch:
			return fmt.Errorf("only the branch %s may be pushed", branch)
		case strings.Trim(update[1], "0") == "":
			return errors.New("a branch may not be deleted")
		}
	}
	r.Body = io.NopCloser(io.MultiReader(&consumed, r.Body))
	return nil
}

func readPacket(from io.Reader) (line string, more bool, err error) {
	var prefix [4]byte
	if _, err := io.ReadFull(from, prefix[:]); err != nil {
		return "", false, err
	}
	length, err := strconv.ParseUint(string(prefix[:]), 16, 16)
	if err != nil || length == 0 {
		return "", false, err
	} else if int(length) <= len(prefix) {
		return "", false, errUnreadablePush
	}
	content := make([]byte, int(length)-len(prefix))
	_, err = io.ReadFull(from, content)
	return string(content), true, err
}
