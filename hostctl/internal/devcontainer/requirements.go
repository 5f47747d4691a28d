package devcontainer

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/docker/go-units"
	"github.com/tailscale/hujson"
)

// RequiredMemory returns hostRequirements.memory in bytes, or 0 if the file does not set it.
func (c *Config) RequiredMemory() int64 {
	requirements, _ := member(c.root, "hostRequirements")
	memory, _ := member(requirements, "memory")
	return parseSize(textOf(memory))
}

// parseSize reads a size such as "9gb", and rounds it up to whole
// mebibytes. It returns 0 for anything else.
func parseSize(size string) int64 {
	bytes, err := units.RAMInBytes(size)
	if err != nil {
		return 0
	}
	return (bytes + units.MiB - 1) / units.MiB * units.MiB
}

// portOrRange matches a number such as 3001, or a range such as 3000-3010.
var portOrRange = regexp.MustCompile(`\b(\d+)(?:-(\d+))?\b`)

// widestRange is the size above which a range is ignored. One such as 1-65535 only sets a
// default in portsAttributes.
const widestRange = 1000

// freePort returns the first port, counting from first, that the project does
// not mention. A port can be named in forwardPorts, appPort, portsAttributes,
// runArgs, a variable, a hook or a Compose file, so every number in those files
// counts. Skipping a port that was in fact free does no harm.
func (c *Config) freePort(first int) int {
	texts := []string{compact(c.root)}
	for _, file := range c.ComposeFiles() {
		content, _ := readSmallFile(file) // A file that cannot be read mentions no port.
		texts = append(texts, string(content))
	}
	mentioned := map[int]bool{}
	for _, match := range portOrRange.FindAllStringSubmatch(strings.Join(texts, "\n"), -1) {
		low, _ := strconv.ParseUint(match[1], 10, 16)
		high, _ := strconv.ParseUint(match[2], 10, 16)
		if high < low || high-low > widestRange {
			high = low
		}
		for port := low; port <= high; port++ {
			mentioned[int(port)] = true
		}
	}
	for mentioned[first] {
		first++
	}
	return first
}

// forwards reports whether forwardPorts has this port of the container itself.
func (c *Config) forwards(port string) bool {
	forwarded, _ := member(c.root, "forwardPorts")
	for _, item := range items(forwarded) {
		if strings.TrimPrefix(scalar(item), "localhost:") == port {
			return true
		}
	}
	return false
}

// scalar returns a number or a string as text, and "" for a value that is absent.
func scalar(value hujson.Value) string {
	if value.Value == nil {
		return ""
	}
	return strings.Trim(compact(value), `"`)
}
