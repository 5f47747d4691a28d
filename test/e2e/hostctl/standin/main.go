// Command standin behaves as devpod does with its docker and kubernetes providers, faults
// included: it loses exit codes, folds a command's standard error into its log,
// starts a stopped workspace on ssh, writes a .devcontainer.json where there is
// none, and takes an unknown name for something to create. Under the name kubectl,
// it stands in for that and for a cluster.
//
// STANDIN_FORK makes it word its errors as the maintained fork does.
// STANDIN_STALL names a subcommand that never returns.
// STANDIN_DELAY is how long it takes to reach a workspace. STANDIN_MACHINE gives
// each workspace a machine, which is Stopped or else cannot be reached.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/moby/sys/atomicwriter"
)

// invocation is a command line: its words, and the values of its flags.
type invocation struct {
	words []string
	flags map[string][]string
}

func (i invocation) flag(name string) string {
	if values := i.flags[name]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

func (i invocation) word(n int) string {
	if n < len(i.words) {
		return i.words[n]
	}
	return ""
}

// parse reads a command line. If spaced is set, a flag's value may also be the next word.
func parse(args []string, spaced bool) invocation {
	call := invocation{flags: map[string][]string{}}
	for i := 0; i < len(args); i++ {
		flag, isFlag := strings.CutPrefix(args[i], "--")
		name, value, joined := strings.Cut(flag, "=")
		switch {
		case !isFlag:
			call.words = append(call.words, args[i])
			continue
		case spaced && !joined && i+1 < len(args) && !strings.HasPrefix(args[i+1], "--"):
			i++
			value = args[i]
		}
		call.flags[name] = append(call.flags[name], value)
	}
	return call
}

func main() {
	isKubectl := filepath.Base(os.Args[0]) == "kubectl"
	call := parse(os.Args[1:], isKubectl)
	if isKubectl {
		if err := kubectl(call); err != nil {
			fmt.Fprintln(os.Stderr, "error:", err)
			os.Exit(1)
		}
		return
	}
	if os.Getenv("STANDIN_STALL") == call.word(0) {
		time.Sleep(10 * time.Minute)
	}
	if err := dispatch(call); err != nil {
		log(os.Stderr, "fatal", err.Error())
		os.Exit(1)
	}
}

func dispatch(call invocation) error {
	switch call.word(0) {
	case "version":
		fmt.Println(wording("v0.6.15", "v0.26.1"))
		return nil
	case "context":
		return contextOptions(call)
	case "provider":
		return provider(call)
	case "list":
		return list()
	case "up":
		return up(call)
	}
	w, err := load[workspace](recordPath(call.word(1), "workspace.json"))
	if _, ignore := call.flags["ignore-not-found"]; err != nil && ignore {
		return nil
	} else if err != nil {
		return fmt.Errorf(wording("workspace %s doesn't exist", "workspace not found for args: [%s]"), call.word(1))
	}
	if delay, err := time.ParseDuration(os.Getenv("STANDIN_DELAY")); err == nil {
		time.Sleep(delay)
	}
	if w.Provider.Name == "kubernetes" {
		return onCluster(w, call)
	}
	if machine := os.Getenv("STANDIN_MACHINE"); machine != "" {
		return onMachine(w, machine, call)
	}
	switch call.word(0) {
	case "status":
		return emit(map[string]string{"id": w.ID, "context": w.Context, "provider": w.Provider.Name, "state": w.state()})
	case "stop":
		log(os.Stdout, "info", wording("Stopping container...", "stopping container"))
		return docker("stop", w.container())
	case "delete":
		_ = docker("rm", "--force", w.container()) // It may have gone already.
		return os.RemoveAll(recordPath(w.ID, ""))
	case "logs":
		return docker("logs", w.container())
	case "ssh":
		return ssh(w, call)
	}
	return errors.New("unknown command")
}

func onMachine(w workspace, state string, call invocation) error {
	_, force := call.flags["force"]
	switch {
	case call.word(0) == "delete" && force:
		return os.RemoveAll(recordPath(w.ID, ""))
	case state != "Stopped":
		return errors.New("the provider cannot be reached")
	case call.word(0) == "status":
		return emit(map[string]string{"state": state})
	}
	return fmt.Errorf("cannot %s workspace because it is '%s'", call.word(0), state)
}

func wording(upstream, fork string) string {
	if os.Getenv("STANDIN_FORK") != "" {
		return fork
	}
	return upstream
}

func log(to io.Writer, level, message string) {
	line, _ := json.Marshal(struct {
		Time    time.Time `json:"time"`
		Message string    `json:"message"`
		Level   string    `json:"level"`
	}{time.Now(), message, level})
	fmt.Fprintf(to, "%s\n", line)
}

func emit[T any](value T) error { return json.NewEncoder(os.Stdout).Encode(value) }

func home(name string) string { return filepath.Join(os.Getenv("DEVPOD_HOME"), name) }

func recordPath(id, file string) string {
	return home(filepath.Join("contexts/default/workspaces", id, file))
}

func load[T any](path string) (value T, err error) {
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &value)
	}
	return value, err
}

func save[T any](path string, value T) error {
	text, err := json.Marshal(value)
	return errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), atomicwriter.WriteFile(path, text, 0o600))
}

type option struct {
	Value string `json:"value"`
}

// withOptions adds assignments of the form NAME=value to options, which may be nil.
func withOptions(options map[string]option, assignments []string) map[string]option {
	given := map[string]option{}
	maps.Copy(given, options)
	for _, assignment := range assignments {
		name, value, _ := strings.Cut(assignment, "=")
		given[name] = option{value}
	}
	return given
}

func contextOptions(call invocation) error {
	if call.word(1) == "set-options" {
		return save(home("options.json"), withOptions(nil, call.flags["option"]))
	}
	set, _ := load[map[string]option](home("options.json")) // At first there are none.
	return emit(set)
}

type installed struct {
	Config struct {
		Description string              `json:"description"`
		Options     map[string]struct{} `json:"options"`
	} `json:"config"`
	State struct {
		Options map[string]option `json:"options"`
	} `json:"state"`
	Default bool `json:"default"`
}

func providers() map[string]installed {
	if all, err := load[map[string]installed](home("providers.json")); err == nil {
		return all
	}
	return map[string]installed{}
}

func provider(call invocation) error {
	all, name := providers(), call.word(2)
	if call.word(1) == "list" {
		return emit(all)
	}
	_, exists := all[name]
	switch {
	case call.word(1) == "use" && exists:
	case exists || (name != "docker" && name != "kubernetes"):
		return fmt.Errorf("provider %s already exists, or is not built in", name)
	default:
		all[name] = builtIn(name, call.flags["option"])
		log(os.Stdout, "done", wording("Successfully installed provider ", "installed provider: providerName=")+name)
	}
	for other, provider := range all {
		provider.Default = other == name
		all[other] = provider
	}
	return save(home("providers.json"), all)
}

func builtIn(name string, assignments []string) (added installed) {
	if name == "kubernetes" {
		added.Config.Description = "DevPod on Kubernetes"
		added.Config.Options = map[string]struct{}{"KUBERNETES_NAMESPACE": {}, "POD_MANIFEST_TEMPLATE": {}, "RESOURCES": {}}
		added.State.Options = withOptions(map[string]option{"KUBERNETES_NAMESPACE": {"devpod"}}, assignments)
		return added
	}
	added.Config.Description, added.State.Options = "DevPod on Docker", withOptions(nil, assignments)
	added.Config.Options = map[string]struct{}{"DOCKER_BUILDER": {}, "DOCKER_HOST": {}, "DOCKER_PATH": {}, "INACTIVITY_TIMEOUT": {}}
	return added
}
