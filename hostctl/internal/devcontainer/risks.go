package devcontainer

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"bulkhead/hostctl/internal/trust"
)

// audit gathers the settings of one configuration that reach the host.
type audit struct {
	ctx      context.Context
	config   *Config
	findings []trust.Finding
	// unseen are features whose own settings we have not read.
	unseen []string
}

// Risks returns the settings that run code on the host or open it up, and none
// for a file that keeps to its container. With the reference CLI it includes
// what published features and the image bring; without it (cli is nil), each
// published feature is itself a risk.
func (c *Config) Risks(ctx context.Context, cli *CLI) ([]trust.Finding, error) {
	a := &audit{ctx: ctx, config: c}
	a.settings(c.root)
	// Resolving a file that names the host's variables would send their values
	// to whichever registry it likes, before anyone was asked.
	if a.hostVariables(c.root) || cli == nil {
		for _, reference := range a.unseen {
			a.report("features", quote(reference)+" (its own settings were not inspected)")
		}
		return a.findings, ctx.Err()
	}
	merged, err := cli.mergedAsWritten(ctx, c)
	if err != nil {
		return nil, err
	}
	a.privileges(merged)
	a.hostVariables(merged)
	return a.findings, nil
}

func (a *audit) report(setting, value string) {
	if finding := (trust.Finding{Setting: setting, Value: value}); !slices.Contains(a.findings, finding) {
		a.findings = append(a.findings, finding)
	}
}

// fold spells a name as DevPod's parser compares it. That parser ignores case,
// so "Privileged" is as good as "privileged".
func fold(name string) string { return strings.ToLower(strings.ToUpper(name)) }

func isOff(value hujson.Value) bool {
	return slices.Contains([]string{"false", "null", `""`, "[]", "{}"}, compact(value))
}

func (a *audit) settings(root hujson.Value) {
	a.privileges(root)
	for name, value := range members(root) {
		switch folded := fold(name); {
		case folded == "dockercomposefile":
			a.report(name, compact(value)+" (can mount host folders and grant privileges; contents "+a.composeDigest(value)+")")
		case isOff(value):
		case folded == "initializecommand":
			a.report(name, compact(value)+a.scriptDigests(value))
		case folded == "workspacemount" && ownFolder.MatchString(textOf(value)):
		case folded == "workspacemount", folded == "appport", folded == "containerid":
			a.report(name, compact(value))
		case folded == "runargs" && !onlyLimits(value):
			a.report(name, compact(value))
		case folded == "build":
			a.build(value)
		case folded == "features":
			a.features(value)
		}
	}
	a.build(root) // The older spelling has dockerFile and context at the top.
}

// privileges covers the settings that a feature or an image can bring too.
func (a *audit) privileges(source hujson.Value) {
	for name, value := range members(source) {
		if isOff(value) {
			continue
		}
		switch fold(name) {
		case "privileged", "capadd", "securityopt":
			for _, item := range items(value) {
				a.report(name, compact(item))
			}
		case "mounts":
			for _, item := range items(value) {
				if mount := mountText(item); !ownVolume.MatchString(mount) {
					a.report(name, quote(mount))
				}
			}
		}
	}
}

// mountText gives a mount in one spelling, whether it is a string or an object.
func mountText(mount hujson.Value) string {
	var fields []string
	if text := textOf(mount); text != "" {
		fields = strings.Split(text, ",")
	}
	for name, value := range members(mount) {
		fields = append(fields, name+"="+strings.Trim(compact(value), `"`))
	}
	slices.Sort(fields)
	return strings.Join(fields, ",")
}

var (
	// A volume named after the container's id belongs to that container alone.
	ownVolume = regexp.MustCompile(`^source=[\w.-]*\$\{devcontainerId\}[\w.-]*,target=[\w./-]+,type=volume$`)
	ownFolder = regexp.MustCompile(`^((source=\$\{localWorkspaceFolder\}|target=([\w./-]|\$\{localWorkspaceFolderBasename\})+|type=bind|consistency=\w+)(,|$))+$`)
	limitFlag = regexp.MustCompile(`^((--memory|--memory-swap|-m|--cpus|--pids-limit|--shm-size|--hostname)[= ]\w[\w.-]* |--init |--network[= ]none |--pull[= ]never |--cap-drop[= ]\w+ )*$`)
	hostValue = regexp.MustCompile(`\$\{(?i:localEnv|env):[^}]*\}`)
)

// onlyLimits reports whether runArgs do nothing but restrict the container.
func onlyLimits(args hujson.Value) bool {
	var line strings.Builder
	for _, item := range items(args) {
		if strings.Contains(textOf(item), " ") {
			return false
		}
		line.WriteString(textOf(item) + " ")
	}
	return limitFlag.MatchString(line.String())
}

// build covers what lets an image be built from files outside the project.
func (a *audit) build(build hujson.Value) {
	for name, value := range members(build) {
		switch folded := fold(name); {
		case folded == "options" && !isOff(value):
			a.report("build.options", compact(value))
		case (folded == "context" || folded == "dockerfile") && !a.config.holds(textOf(value)):
			a.report("build."+name, compact(value)+" (outside the project)")
		}
	}
}

// holds reports whether a path that the file names is certain to be in the project.
func (c *Config) holds(path string) bool {
	place, err := filepath.EvalSymlinks(c.resolve(path))
	if err != nil {
		place = c.resolve(path)
	}
	relative, err := filepath.Rel(c.Folder, place)
	return err == nil && filepath.IsLocal(relative) && !strings.Contains(relative, "${")
}

func (a *audit) features(features hujson.Value) {
	for reference := range members(features) {
		if !isLocal(reference) {
			a.unseen = append(a.unseen, reference)
			continue
		}
		feature, err := Load(a.config.Folder, filepath.Join(a.config.resolve(reference), "devcontainer-feature.json"))
		if err != nil || !a.config.holds(reference) {
			a.report("features", quote(reference)+" (not a feature inside the project)")
			continue
		}
		a.privileges(feature.root)
		a.hostVariables(feature.root)
		for name, needs := range members(feature.root) {
			for needed := range members(needs) {
				if fold(name) == "dependson" {
					a.unseen = append(a.unseen, needed)
				}
			}
		}
	}
}

// hostVariables reports the host's variables that the file passes in, which
// often hold secrets, and whether there are any.
func (a *audit) hostVariables(root hujson.Value) (found bool) {
	for value := range root.All() {
		for _, reference := range hostValue.FindAllString(textOf(*value), -1) {
			a.report("host variable", quote(reference))
			found = true
		}
	}
	return found
}

func digest(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content))[:32] }

var commandWord = regexp.MustCompile(`[^\s"';&|<>()]+`)

// scriptDigests ties trust in a command to the project's files that it names.
func (a *audit) scriptDigests(command hujson.Value) string {
	var digests strings.Builder
	for value := range command.All() {
		for _, word := range commandWord.FindAllString(textOf(*value), -1) {
			name := strings.TrimPrefix(word, "${localWorkspaceFolder}/")
			if content, err := readSmall(filepath.Join(a.config.Folder, name)); err == nil {
				fmt.Fprintf(&digests, " (%q is %s)", name, digest(content))
			}
		}
	}
	return digests.String()
}

// composeDigest covers the files, and what Compose makes of them: they can
// include others and read variables.
func (a *audit) composeDigest(value hujson.Value) string {
	files := a.config.composeFilesIn(value)
	contents := resolveCompose(a.ctx, a.config.Folder, files)
	if len(files) == 0 {
		// The CLI's defaults, to which Compose by itself would prefer a compose.yaml.
		files = []string{filepath.Join(a.config.Folder, "docker-compose.yml"), filepath.Join(a.config.Folder, "docker-compose.override.yml")}
	}
	for _, file := range files {
		content, _ := readSmall(file) // A missing file fails the build, with a better message.
		contents = fmt.Appendf(contents, "\n%d\n%s", len(content), content)
	}
	return digest(contents)
}
