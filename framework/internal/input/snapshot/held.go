package snapshot

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/skewwalk/skewwalk/framework/internal/input/manifest"
	"github.com/skewwalk/skewwalk/framework/internal/secrets"
)

// heldObjects is one resource's objects as compressed JSON, in memory, since they still have their credentials.
type heldObjects struct {
	packed bytes.Buffer
	writer *gzip.Writer
}

func (h *heldObjects) add(u *unstructured.Unstructured) error {
	if h.writer == nil {
		h.writer, _ = gzip.NewWriterLevel(&h.packed, gzip.BestSpeed) // The level is valid.
	}
	return json.NewEncoder(h.writer).Encode(u.Object)
}

func (h *heldObjects) close() error {
	if h.writer == nil {
		return nil
	}
	defer func() { h.writer = nil }()
	return h.writer.Close()
}

func (h *heldObjects) each(ctx context.Context, visit func(*unstructured.Unstructured) error) error {
	if h.packed.Len() == 0 {
		return nil
	}
	unpacked, err := gzip.NewReader(bytes.NewReader(h.packed.Bytes()))
	if err != nil {
		return err
	}
	for lines := bufio.NewReader(unpacked); ctx.Err() == nil; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		u := &unstructured.Unstructured{}
		if err == nil {
			err = utiljson.Unmarshal(line, &u.Object)
		}
		if err == nil {
			err = visit(u)
		}
		if err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// hold lists a resource, and learns its names and the Secrets' values.
func (t *taker) hold(ctx context.Context, r listable, held *heldObjects) error {
	err := t.each(ctx, r, func(u *unstructured.Unstructured) error {
		if isHelmRecord(u) {
			t.learnRelease(u)
		} else {
			t.Secrets.LearnSecret(u)
		}
		annotateWriters(u, writtenThrough(u)...)
		removeSecrets(u)
		unstructured.RemoveNestedField(u.Object, "metadata", "managedFields")
		unstructured.RemoveNestedField(u.Object, "metadata", "resourceVersion")
		return held.add(u)
	})
	return errors.Join(err, held.close())
}

func (t *taker) write(ctx context.Context, r listable, held *heldObjects, replacer *secrets.Replacer) error {
	w := t.folder.writerOf(r.name())
	err := held.each(ctx, func(u *unstructured.Unstructured) error {
		t.annotateRelease(u)
		replacer.Replace(u, !manifest.BuiltIn(r.Group))
		return w.write(u)
	})
	return errors.Join(err, w.flush())
}

// replaceInIndex keeps the nodes' labels and taints equal to those that objects name.
func (t *taker) replaceInIndex(replacer *secrets.Replacer) {
	for n := range t.index.Nodes {
		node, labels := &t.index.Nodes[n], map[string]string{}
		for key, value := range node.Labels {
			labels[replacer.ReplaceInName(key)] = replacer.ReplaceInName(value)
		}
		node.Name, node.Labels = replacer.ReplaceInName(node.Name), labels
		for k, taint := range node.Taints {
			node.Taints[k].Key, node.Taints[k].Value = replacer.ReplaceInName(taint.Key), replacer.ReplaceInName(taint.Value)
		}
	}
	for n := range t.index.HelmReleases {
		release := &t.index.HelmReleases[n]
		release.Namespace, release.Name = replacer.ReplaceInName(release.Namespace), replacer.ReplaceInName(release.Name)
		release.Set = slices.DeleteFunc(release.Set, func(assignment string) bool { return replacer.ReplaceInName(assignment) != assignment })
	}
	for n, unread := range t.index.Unread {
		t.index.Unread[n].Reason = t.Secrets.Scrub(unread.Reason)
	}
	t.index.Replaced = replacer.Replaced()
}
