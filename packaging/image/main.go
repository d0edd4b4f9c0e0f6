// Image packs one Linux binary as an OCI image archive, which needs no container engine and no base image.
// It is a module of its own, so that what it needs is no dependency of Postern's.
package main

import (
	"archive/tar"
	"bytes"
	"cmp"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"os"
	"path"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// user is the id of the account and its group. It is a number, so that Kubernetes can tell that it is not root's.
const user = 65532

func main() {
	if len(os.Args) != 7 {
		fmt.Fprintln(os.Stderr, "usage: image BINARY GOOS GOARCH VERSION LICENSE OUTPUT")
		os.Exit(2)
	}
	if os.Args[2] != "linux" {
		return
	}
	if err := pack(os.Args[1], os.Args[3], os.Args[4], os.Args[5], os.Args[6]); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func pack(binary, arch, version, license, output string) error {
	files, err := rootFiles(binary, license)
	if err != nil {
		return err
	}
	image, err := imageOf(files, arch, version)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "postern-image-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := writeLayout(dir, image, arch, strings.ReplaceAll(version, "+", "_")); err != nil {
		return err
	}
	out, err := os.Create(output)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(out)
	return cmp.Or(archive.AddFS(os.DirFS(dir)), archive.Close(), out.Close())
}

// rootFiles returns the image's one layer. The time zones are in the binary.
func rootFiles(binary, license string) ([]byte, error) {
	program, err := os.ReadFile(binary)
	if err != nil {
		return nil, err
	}
	terms, err := os.ReadFile(license)
	if err != nil {
		return nil, err
	}
	var layer bytes.Buffer
	archive := tar.NewWriter(&layer)
	for _, f := range []struct {
		name    string
		mode    int64
		owner   int
		content []byte // nil for a folder
	}{
		{"data/", 0o755, user, nil},
		{"etc/", 0o755, 0, nil},
		{"etc/group", 0o644, 0, fmt.Appendf(nil, "root:x:0:\npostern:x:%d:\n", user)},
		{"etc/passwd", 0o644, 0, fmt.Appendf(nil, "root:x:0:0::/:/sbin/nologin\npostern:x:%d:%[1]d::/data:/sbin/nologin\n", user)},
		{"etc/ssl/", 0o755, 0, nil},
		{"etc/ssl/certs/", 0o755, 0, nil},
		{"etc/ssl/certs/ca-certificates.crt", 0o644, 0, certificates()},
		{"tmp/", 0o1777, 0, nil},
		{"usr/", 0o755, 0, nil},
		{"usr/bin/", 0o755, 0, nil},
		{"usr/bin/postern", 0o755, 0, program},
		{"LICENSE", 0o644, 0, terms},
	} {
		header := &tar.Header{Name: f.name, Mode: f.mode, Uid: f.owner, Gid: f.owner, Size: int64(len(f.content)), ModTime: time.Unix(0, 0)}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(f.content); err != nil {
			return nil, err
		}
	}
	err = archive.Close()
	return layer.Bytes(), err
}

// certificates are Mozilla's roots, and not the building machine's, which may trust more. A root that is trusted only
// up to a date is left out, since the file could not say so.
func certificates() (all []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			all = append(all, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return all
}

func imageOf(files []byte, arch, version string) (v1.Image, error) {
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files)), nil },
		tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	image, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), &v1.ConfigFile{
		OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			User: fmt.Sprintf("%d:%[1]d", user), WorkingDir: "/data", Env: []string{"PATH=/usr/bin", "HOME=/data"},
			Entrypoint: []string{"/usr/bin/postern"}, Cmd: []string{"serve", "--http", "0.0.0.0:8080"},
			ExposedPorts: map[string]struct{}{"8080/tcp": {}},
			Labels:       map[string]string{"org.opencontainers.image.title": "postern", "org.opencontainers.image.version": version},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

// writeLayout writes an OCI layout, with the manifest.json that `docker load` looks for.
func writeLayout(dir string, image v1.Image, arch, tag string) error {
	folder, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	err = folder.AppendImage(image, layout.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}), layout.WithAnnotations(map[string]string{
		"org.opencontainers.image.ref.name": tag, "io.containerd.image.name": "docker.io/library/postern:" + tag,
	}))
	if err != nil {
		return err
	}
	manifest, err := image.Manifest()
	if err != nil {
		return err
	}
	blob := func(d v1.Descriptor) string { return path.Join("blobs", d.Digest.Algorithm, d.Digest.Hex) }
	forDocker, err := json.Marshal(tarball.Manifest{{Config: blob(manifest.Config), RepoTags: []string{"postern:" + tag}, Layers: []string{blob(manifest.Layers[0])}}})
	if err != nil {
		return err
	}
	return folder.WriteFile("manifest.json", forDocker, 0o644)
}
