package oci

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/containerd/containerd/v2/core/content"
	"github.com/containerd/containerd/v2/core/images"
	"github.com/containerd/containerd/v2/core/images/archive"
	"github.com/containerd/containerd/v2/pkg/archive/compression"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"larb/internal/problem"
)

// openArchive files each blob under the digest that it really has, so a changed one is never found.
func openArchive(ctx context.Context, blobs content.Store, file io.Reader, name string) (source, error) {
	r, w := io.Pipe() // so that an interrupt ends a read that is waiting
	defer r.Close()
	defer context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })()
	go func() {
		_, err := io.Copy(w, file)
		w.CloseWithError(err)
	}()
	plain, err := compression.DecompressStream(r)
	if err != nil {
		return source{}, err
	}
	defer plain.Close()
	s := source{blobs: blobs, fetch: func(context.Context, ocispec.Descriptor) error { return nil }}
	limited := &io.LimitedReader{R: plain, N: maxBytes}
	if s.top, err = archive.ImportIndex(ctx, blobs, limited); limited.N == 0 {
		return s, errTooLarge
	} else if err != nil {
		return s, err
	}
	var index ocispec.Index
	document, err := content.ReadBlob(ctx, s, s.top)
	if err := cmp.Or(err, json.Unmarshal(document, &index)); err != nil {
		return s, err
	}
	entry, err := onlyImage(index)
	if err != nil {
		return s, err
	}
	s.top = entry
	s.name, err = nameFor(entry, name)
	return s, err
}

func onlyImage(index ocispec.Index) (ocispec.Descriptor, error) {
	if len(index.Manifests) == 0 {
		return ocispec.Descriptor{}, errors.New("it holds no image")
	}
	for _, entry := range index.Manifests {
		if entry.Digest != index.Manifests[0].Digest {
			return entry, problem.With(errors.New("it holds several images"), "save each in an archive of its own")
		}
	}
	return index.Manifests[0], nil
}

func nameFor(entry ocispec.Descriptor, chosen string) (string, error) {
	name := cmp.Or(chosen, entry.Annotations[images.AnnotationImageName])
	if own := entry.Annotations[ocispec.AnnotationRefName]; name == "" && strings.ContainsAny(own, "/:") { // or it is only a tag
		name = own
	}
	const giveOne = "give it one with --name NAME:TAG"
	switch {
	case name == "":
		return "", problem.With(errors.New("its image has no name"), giveOne)
	case strings.Contains(name, "@"): // or an archive could pose as any pinned image
		return "", problem.With(errors.New("only a pull can give an image a name with a digest"), giveOne)
	}
	named, err := parseName(name)
	if err != nil {
		return "", err
	}
	return named.String(), nil
}
