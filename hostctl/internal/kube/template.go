package kube

import (
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"bulkhead/internal/contract"
	"bulkhead/internal/fault"
)

// Template is a pod's manifest, from which DevPod makes the workspace's. The fields that hostctl
// does not name are the user's, and pass through as they are.
type Template struct {
	Spec struct {
		RestartPolicy  string              `yaml:"restartPolicy"`
		InitContainers []templateContainer `yaml:"initContainers,omitempty"`
		MountsToken    *bool               `yaml:"automountServiceAccountToken,omitempty"`
		Containers     []templateContainer `yaml:"containers"`
		Others         otherFields         `yaml:",inline"`
	} `yaml:"spec"`
	Others otherFields `yaml:",inline"`
}

type otherFields map[string]yaml.Node

type templateContainer struct {
	Name      string `yaml:"name"`
	Resources struct {
		Requests Resources   `yaml:"requests,omitempty"`
		Limits   Resources   `yaml:"limits,omitempty"`
		Others   otherFields `yaml:",inline"`
	} `yaml:"resources,omitempty"`
	VolumeMounts []volumeMount `yaml:"volumeMounts,omitempty"`
	Others       otherFields   `yaml:",inline"`
}

type volumeMount struct {
	Name      string      `yaml:"name"`
	MountPath string      `yaml:"mountPath"`
	SubPath   string      `yaml:"subPath,omitempty"`
	Others    otherFields `yaml:",inline"`
}

// ParseTemplate reads the provider's option, which is empty, a manifest or the path of one.
func ParseTemplate(option string) (*Template, error) {
	template := new(Template)
	err := yaml.Unmarshal([]byte(option), template)
	if file, readErr := os.ReadFile(option); err != nil && readErr == nil {
		template = new(Template)
		err = yaml.Unmarshal(file, template)
	}
	if err != nil {
		return nil, fault.New(fault.InvalidSetting, "the provider's POD_MANIFEST_TEMPLATE is neither a pod's manifest nor a file that holds one: %s", oneClause(err.Error())).
			Next("Correct it with `devpod provider set-options`.")
	}
	return template, nil
}

// statePath is where the agent's part of the volume is mounted. The feature makes DevPod mount
// another part there, and Kubernetes refuses two mounts whose paths are spelled alike.
const statePath = contract.StateVolume + "/"

// initName is the container with which DevPod fills the volumes of devcontainer.json, in a workspace's
// first pod. DevPod leaves it out of any pod that does not need it.
const initName = "devpod-init"

// Complete returns the manifest with the agent's state on the workspace's volume. Unless the template
// says otherwise, a container that ends is not restarted behind DevPod's back, and the pod gets a
// token for the cluster only if needsToken is set. Completing it again changes nothing.
func (t *Template) Complete(resources Resources, needsToken bool) (string, error) {
	if t.Spec.RestartPolicy == "" {
		t.Spec.RestartPolicy = "Never"
	}
	if t.Spec.MountsToken == nil && !needsToken {
		t.Spec.MountsToken = new(false)
	}
	// A quota refuses a pod in which any container lacks a limit, and DevPod gives this one none.
	if first := &container(&t.Spec.InitContainers, initName).Resources; len(first.Requests)+len(first.Limits) == 0 {
		first.Requests, first.Limits = resources.under("requests."), resources.under("limits.")
	}
	own := container(&t.Spec.Containers, ContainerName)
	if !slices.ContainsFunc(own.VolumeMounts, func(m volumeMount) bool { return m.MountPath == statePath }) {
		own.VolumeMounts = append(own.VolumeMounts, volumeMount{Name: ContainerName, MountPath: statePath, SubPath: "bulkhead"})
	}
	text, err := yaml.Marshal(t)
	return string(text), err
}

// container returns the container of this name, which it adds to the list if need be.
func container(list *[]templateContainer, name string) *templateContainer {
	i := slices.IndexFunc(*list, func(c templateContainer) bool { return c.Name == name })
	if i < 0 {
		i, *list = len(*list), append(*list, templateContainer{Name: name})
	}
	return &(*list)[i]
}

// Resources are quantities by name. In the provider's option, a name is such as "limits.memory".
type Resources map[string]string

const memoryLimit = "limits.memory"

// Resources reads the provider's option. If that is empty, the template's resources apply.
func (t *Template) Resources(option string) Resources {
	resources := Resources{}
	for item := range strings.SplitSeq(option, ",") {
		if name, quantity, ok := strings.Cut(strings.TrimSpace(item), "="); ok {
			resources[name] = quantity
		}
	}
	if own := container(&t.Spec.Containers, ContainerName).Resources; len(resources) == 0 {
		for name, quantity := range own.Requests {
			resources["requests."+name] = quantity
		}
		for name, quantity := range own.Limits {
			resources["limits."+name] = quantity
		}
	}
	return resources
}

// under returns the quantities whose names have this prefix, without it.
func (r Resources) under(prefix string) Resources {
	part := Resources{}
	for name, quantity := range r {
		if name, ok := strings.CutPrefix(name, prefix); ok {
			part[name] = quantity
		}
	}
	return part
}

// LimitsMemory reports whether there is a memory limit.
func (r Resources) LimitsMemory() bool { return parseQuantity(r[memoryLimit]) > 0 }

// Set requests as much as it limits, so that the node has all that the guard counts on. Zero leaves a resource as it is.
func (r Resources) Set(memory int64, cpus float64) {
	if memory > 0 {
		r[memoryLimit] = fmt.Sprintf("%dKi", memory>>10)
		r["requests.memory"] = r[memoryLimit]
	}
	if cpus > 0 {
		r["limits.cpu"] = fmt.Sprintf("%.0fm", math.Round(cpus*1000))
		r["requests.cpu"] = r["limits.cpu"]
	}
}

// String returns the provider's option.
func (r Resources) String() string {
	var items []string
	for _, name := range slices.Sorted(maps.Keys(r)) {
		items = append(items, name+"="+r[name])
	}
	return strings.Join(items, ",")
}
