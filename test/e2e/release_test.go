//go:build e2e

package e2e

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/gpu-metrics-adapter/gpu-metrics-adapter/test/lab"
)

const (
	releaseVersion = "v9.8.7"
	chartVersion   = "9.8.7"
	chartArchive   = "gpu-metrics-adapter-9.8.7.tgz"
	downloadURL    = "https://downloads.example/v9.8.7"
	// Only this machine's platform is built, because the build cache already has it.
	nativePlatform = runtime.GOOS + "/" + runtime.GOARCH
)

var releasedCommands = []string{"gpu-metrics-adapter", "kubectl-gpu"}

// TestRelease publishes to a registry on loopback, and then uses only what was published.
func TestRelease(t *testing.T) {
	r := publish(own(t, lab.Options{}))
	r.checkChecksums()
	r.checkArchives()
	r.checkKrewManifest()
	r.checkSBOMs()
	r.checkImageConfig()
	r.pullImage()

	r.installChart()
	w := r.deploy("release", "gpu-workload.yaml", lab.Load{})
	w.scalesUpAndDown()

	r.run("helm", "uninstall", lab.Release, "--namespace", lab.Release)
	r.installManifest()
	w.SetLoad(w.namespace, lab.Load{Busy: 0.55})
	w.awaitSteady(1, "gpu_utilization", 55)
}

// published is a release whose image and chart are in a registry.
type published struct {
	cluster
	registry string
	image    string
}

func publish(c cluster) published {
	address := lab.Loopback(lab.FreePort())
	server, err := c.Spawn("registry", "crane", "registry", "serve", "--address", address)
	c.must(err)
	c.await(func() error { return contains(server.Log(), "serving on") })

	r := published{cluster: c, registry: address + "/team"}
	r.image = r.registry + "/gpu-metrics-adapter:" + releaseVersion
	// The build yields the CPU to the tests that run beside it, which need their scrapes on time.
	r.withoutLogins("nice", "make", "release", "VERSION="+releaseVersion, "REGISTRY="+r.registry,
		"PLATFORMS="+nativePlatform, "DIST="+r.file(""), "DOWNLOAD_URL="+downloadURL)
	return r
}

// withoutLogins runs a program that cannot see the developer's registry logins or credential helpers.
func (r published) withoutLogins(program string, args ...string) string {
	r.t.Helper()
	// With no file at all, the tools would look in other places, such as the system's keychain.
	config := r.Path("config.json")
	r.must(os.WriteFile(config, []byte(`{"auths": {"unused.example": {}}}`), 0o600))
	environment := []string{"DOCKER_CONFIG=" + r.Dir, "HELM_REGISTRY_CONFIG=" + config, program}
	return r.run(systemProgram(r.t, "env"), append(environment, args...)...)
}

func systemProgram(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func (r published) file(name string) string { return filepath.Join(r.Path("dist"), name) }

func (r published) read(path string) []byte {
	r.t.Helper()
	content, err := os.ReadFile(path)
	r.must(err)
	return content
}

func (r published) hash(path string) string { return fmt.Sprintf("%x", sha256.Sum256(r.read(path))) }

// extract unpacks an archive into a new folder, and returns the folder.
func (r published) extract(archive string) string {
	folder := r.t.TempDir()
	r.run(systemProgram(r.t, "tar"), "-xf", archive, "-C", folder)
	return folder
}

func archiveOf(command string) string {
	return fmt.Sprintf("%s_%s_%s_%s.tar.gz", command, releaseVersion, runtime.GOOS, runtime.GOARCH)
}

func (r published) checkChecksums() {
	names := []string{chartArchive, "install.yaml", "make-certificate.sh", "gpu.yaml"}
	for _, command := range releasedCommands {
		names = append(names, archiveOf(command), archiveOf(command)+".spdx.json")
	}
	sums := string(r.read(r.file("SHA256SUMS")))
	for _, name := range names {
		r.must(contains(sums, r.hash(r.file(name))+"  "+name+"\n"))
	}

	files, err := os.ReadDir(r.file(""))
	r.must(err)
	if len(files) != len(names)+1 || strings.Count(sums, "\n") != len(names) {
		r.t.Errorf("want only %v and their checksums, got %v and:\n%s", names, files, sums)
	}
}

func (r published) checkArchives() {
	for _, command := range releasedCommands {
		folder := r.extract(r.file(archiveOf(command)))
		r.must(contains(r.run(filepath.Join(folder, command), "--version"), releaseVersion))
		r.must(contains(string(r.read(filepath.Join(folder, "LICENSE"))), "Apache License"))
	}
}

func (r published) checkKrewManifest() {
	type platform struct {
		URI, SHA256, Bin string
		Selector         struct{ MatchLabels struct{ OS, Arch string } }
	}
	var manifest struct {
		Metadata struct{ Name string }
		Spec     struct {
			Version   string
			Platforms []platform
		}
	}
	r.must(yaml.Unmarshal(r.read(r.file("gpu.yaml")), &manifest))
	if manifest.Metadata.Name != "gpu" || manifest.Spec.Version != releaseVersion {
		r.t.Errorf("the krew manifest is for %s %s", manifest.Metadata.Name, manifest.Spec.Version)
	}

	archive := archiveOf("kubectl-gpu")
	want := platform{URI: downloadURL + "/" + archive, SHA256: r.hash(r.file(archive)), Bin: "kubectl-gpu"}
	want.Selector.MatchLabels.OS = runtime.GOOS
	want.Selector.MatchLabels.Arch = runtime.GOARCH
	if !slices.Equal(manifest.Spec.Platforms, []platform{want}) {
		r.t.Errorf("the krew manifest has %+v, want %+v", manifest.Spec.Platforms, want)
	}
}

// checkSBOMs wants each SBOM to name its archive, and a library at the version that go.mod has.
func (r published) checkSBOMs() {
	const library = "k8s.io/client-go"
	libraryVersion := r.run(systemProgram(r.t, "go"), "list", "-m", "-f", "{{.Version}}", library)
	type component struct{ Name, VersionInfo string }

	for _, command := range releasedCommands {
		archive := archiveOf(command)
		var sbom struct{ Packages []component }
		r.must(json.Unmarshal(r.read(r.file(archive+".spdx.json")), &sbom))
		for _, want := range []component{{archive, releaseVersion}, {library, strings.TrimSpace(libraryVersion)}} {
			if !slices.Contains(sbom.Packages, want) {
				r.t.Errorf("the SBOM of %s lacks %v", archive, want)
			}
		}
	}
}

func (r published) checkImageConfig() {
	var index struct {
		Manifests []struct {
			Platform struct{ OS, Architecture string }
		}
	}
	r.must(json.Unmarshal([]byte(r.withoutLogins("crane", "manifest", r.image)), &index))
	var platforms []string
	for _, manifest := range index.Manifests {
		platforms = append(platforms, manifest.Platform.OS+"/"+manifest.Platform.Architecture)
	}
	if !slices.Equal(platforms, []string{nativePlatform}) {
		r.t.Errorf("the image's index has the platforms %v, want %s", platforms, nativePlatform)
	}

	config := r.withoutLogins("crane", "config", "--platform", nativePlatform, r.image)
	r.must(contains(config, `"Entrypoint":["/gpu-metrics-adapter"]`, `"User":"65532:65532"`))
}

// pullImage makes the lab's pods run the binary that the registry holds.
func (r published) pullImage() {
	r.withoutLogins("crane", "export", "--platform", nativePlatform, r.image, r.Path("image.tar"))
	root := r.extract(r.Path("image.tar"))

	roots := r.read(filepath.Join(root, "etc/ssl/certs/ca-certificates.crt"))
	if !x509.NewCertPool().AppendCertsFromPEM(roots) {
		r.t.Error("the image has no CA roots")
	}
	// The lab knows an image by the part before its first colon. checkAdapterRuns checks the whole name.
	name, _, _ := strings.Cut(r.image, ":")
	r.SetImage(name, filepath.Join(root, "gpu-metrics-adapter"))
}

func (r published) installChart() {
	chart := "oci://" + r.registry + "/charts/gpu-metrics-adapter"
	r.withoutLogins("helm", "pull", chart, "--version", chartVersion, "--plain-http", "--destination", r.Dir)
	if r.hash(r.Path(chartArchive)) != r.hash(r.file(chartArchive)) {
		r.t.Error("the chart in the registry differs from the one in SHA256SUMS")
	}
	r.must(r.Install(r.Path(chartArchive), "--set", "replicas=1"))
	r.checkAdapterRuns()
}

// installManifest follows the steps at the top of install.yaml.
func (r published) installManifest() {
	manifest := string(r.read(r.file("install.yaml")))
	if strings.Contains(manifest, "tls.key:") || strings.Contains(manifest, "PRIVATE KEY") {
		r.t.Error("install.yaml holds a private key")
	}

	const defaultFlag = "--prometheus-url=http://prometheus-operated.monitoring.svc:9090"
	r.must(contains(manifest, defaultFlag))
	labFlags := "--prometheus-url=" + r.PrometheusURL + "\n        - --prometheus-ca-file=" + r.Path("ca.crt")
	forTheLab := strings.NewReplacer(
		defaultFlag, labFlags,
		"--poll-interval=15s", "--poll-interval=1s",
		"--window=1m", "--window="+lab.Window.String(),
	)
	_, err := r.Run(forTheLab.Replace(manifest), "kubectl", "apply", "-f", "-")
	r.must(err)
	r.run(systemProgram(r.t, "bash"), r.file("make-certificate.sh"))
	r.must(r.AwaitAdapter())
	r.checkAdapterRuns()
}

func (r published) checkAdapterRuns() {
	r.t.Helper()
	image := r.run("kubectl", "get", "deployment", lab.Release, "--namespace", lab.Release,
		"--output", "jsonpath={.spec.template.spec.containers[0].image}")
	if image != r.image {
		r.t.Errorf("the Deployment has the image %s, want %s", image, r.image)
	}
	r.must(contains(r.Adapters()[0].Log(), releaseVersion))
}

// TestReleaseRefusesBadInput also wants each mistake found before anything is built.
func TestReleaseRefusesBadInput(t *testing.T) {
	c := shared(t)
	registry := "REGISTRY=" + lab.Loopback(lab.FreePort())
	dist := filepath.Join(t.TempDir(), "dist")
	for says, variables := range map[string][]string{
		"which version":          {registry},
		"where to push":          {"VERSION=v1.2.3"},
		"must look like v1.2.3":  {"VERSION=1.2.3", registry},
		"cannot have a +":        {"VERSION=v1.2.3+build", registry},
		"needs a linux platform": {"VERSION=v1.2.3", registry, "PLATFORMS=darwin/arm64"},
	} {
		args := []string{"-u", "VERSION", "-u", "REGISTRY", "-u", "MAKEFLAGS", "make", "release", "DIST=" + dist}
		_, err := c.Run("", systemProgram(t, "env"), append(args, variables...)...)
		c.must(refused(err, says))
	}
	// These go to the script that pushes nothing, so that a broken check cannot reach a real registry.
	for _, registry := range []string{"team", "team/images", "https://registry.example", "registry.example/Team"} {
		_, err := c.Run("", filepath.Join(c.Root, "hack/dist.sh"), "--registry", registry, releaseVersion, dist, nativePlatform)
		c.must(refused(err, "REGISTRY must look like"))
	}
	if _, err := os.Stat(dist); err == nil {
		t.Error("a refused release wrote files")
	}
}
