package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// namespace is a folder that holds a file for each object of the stand-in cluster. A pod's
// container runs on the Docker engine, and each part of a claim is a Docker volume.
type namespace string

type kubeconfig struct {
	Current  string `json:"current-context"`
	Contexts []struct{ Name string }
	Clusters []struct{ Cluster struct{ Server string } }
	Users    []struct{ User struct{ Token string } }
}

func loadKubeconfig(path string) (kubeconfig, error) {
	return load[kubeconfig](cmp.Or(path, os.Getenv("KUBECONFIG")))
}

// logIn opens a namespace. The kubeconfig's server is a folder. Its token is the name of a user, who
// needs a role in the namespace, or is "expired", or is empty for the administrator.
func logIn(path, context, name string) (namespace, error) {
	config, err := loadKubeconfig(path)
	context = cmp.Or(context, config.Current)
	switch {
	case err != nil:
		return "", err
	case !slices.ContainsFunc(config.Contexts, func(c struct{ Name string }) bool { return c.Name == context }):
		return "", fmt.Errorf("context %q does not exist", context)
	case config.Users[0].User.Token == "expired":
		return "", errors.New("You must be logged in to the server (Unauthorized)") //nolint:staticcheck // These are kubectl's words.
	}
	n, user := namespace(filepath.Join(config.Clusters[0].Cluster.Server, name)), config.Users[0].User.Token
	if user != "" && !n.admits(user) {
		return "", fmt.Errorf(`Error from server (Forbidden): User %q cannot get resource "pods" in API group "" in the namespace %q`, user, name) //nolint:staticcheck // These are kubectl's words.
	}
	return n, nil
}

func (n namespace) admits(user string) bool {
	role, bindingErr := load[string](n.path("rolebinding", user))
	_, roleErr := os.Stat(n.path("role", role))
	return bindingErr == nil && roleErr == nil
}

func (n namespace) path(kind, name string) string { return filepath.Join(string(n), kind, name) }

// object is a pod or a claim, in the API server's JSON.
type object struct {
	Kind     string `json:"kind"`
	Metadata struct {
		Name string `json:"name"`
		UID  string `json:"uid"`
	} `json:"metadata"`
	Spec   spec            `json:"spec"`
	Status json.RawMessage `json:"status,omitempty"`
	// Options are the provider's options, which DevPod keeps in an annotation.
	Options string `json:"options,omitempty"`
}

type spec struct {
	StorageClassName string      `json:"storageClassName,omitempty" yaml:"-"`
	RestartPolicy    string      `json:"restartPolicy,omitempty" yaml:"restartPolicy"`
	MountsToken      *bool       `json:"automountServiceAccountToken,omitempty" yaml:"automountServiceAccountToken"`
	InitContainers   []container `json:"initContainers,omitempty" yaml:"initContainers"`
	Containers       []container `json:"containers,omitempty"`
}

type container struct {
	Name      string `json:"name"`
	Resources struct {
		Requests quantities `json:"requests"`
		Limits   quantities `json:"limits"`
	} `json:"resources"`
	VolumeMounts []struct {
		Name      string `json:"name"`
		MountPath string `json:"mountPath" yaml:"mountPath"`
		SubPath   string `json:"subPath" yaml:"subPath"`
	} `json:"volumeMounts" yaml:"volumeMounts"`
}

type quantities struct {
	Memory string `json:"memory,omitempty"`
	CPU    string `json:"cpu,omitempty"`
}

// The statuses that a pod can have here, cut down from those of a real one.
const (
	runningStatus       = `{"phase": "Running", "containerStatuses": [{"name": "devpod", "state": {"running": {}}}]}`
	unschedulableStatus = `{"phase": "Pending", "conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable",
		"message": "0/1 nodes are available: 1 Insufficient memory. no new claims to deallocate, preemption: 0/1 nodes are available: 1 Preemption is not helpful for scheduling."}]}`
	unpullableStatus = `{"phase": "Pending", "containerStatuses": [{"name": "devpod", "state": {"waiting": {"reason": "ErrImagePull", "message": "failed to pull and unpack image"}}}]}`
	evictedStatus    = `{"phase": "Failed", "reason": "Evicted", "message": "Usage of EmptyDir volume \"scratch\" exceeds the limit \"1Mi\". ",
		"containerStatuses": [{"name": "devpod", "state": {"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown"}}}]}`
)

// pod returns a pod, after doing the kubelet's part: one whose empty volume holds more than 1 MiB is evicted.
func (n namespace) pod(name string) (pod object, running bool, err error) {
	if pod, err = load[object](n.path("pod", name)); err != nil {
		return pod, false, err
	}
	running = strings.Contains(string(pod.Status), `"Running"`)
	files, _ := filepath.Glob(filepath.Join(n.path("empty", pod.Metadata.UID), "*")) // The pattern is well formed.
	for _, file := range files {
		if info, err := os.Stat(file); running && err == nil && info.Size() > 1<<20 {
			pod.Status = json.RawMessage(evictedStatus)
			return pod, false, errors.Join(save(n.path("pod", name), pod), exec.Command("docker", "kill", containerOf(name)).Run())
		}
	}
	return pod, running, nil
}

func containerOf(pod string) string { return "standin-" + strings.TrimPrefix(pod, "devpod-") }

func (n namespace) deletePod(name string) error {
	err := os.RemoveAll(n.path("pod", name))
	_ = exec.Command("docker", "rm", "--force", containerOf(name)).Run() // A pod that never started has no container.
	return err
}

func (n namespace) deleteClaim(name string) error {
	volumes, err := exec.Command("docker", "volume", "ls", "--quiet", "--filter=name="+containerOf(name)).Output()
	for volume := range strings.FieldsSeq(string(volumes)) {
		err = errors.Join(err, exec.Command("docker", "volume", "rm", volume).Run())
	}
	return errors.Join(err, os.RemoveAll(n.path("persistentvolumeclaim", name)))
}
