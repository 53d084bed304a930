package engine

import (
	"bytes"
	"context"
	"crypto/rand"
	"debug/elf"
	"encoding/binary"
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/skewwalk/skewwalk/clusters/internal/ociimage"
)

const trialCleanupTimeout = 20 * time.Second

// Try starts a container as kind starts a node, with a file of dir mounted, and
// says in one line why that failed and what to do. It needs no registry, and
// leaves neither container nor image.
func (c CLI) Try(ctx context.Context, host Host, dir string) error {
	switch {
	case host.Rootless && !host.CgroupV2:
		return errors.New("it is rootless on cgroup v1, where kind cannot run: boot with cgroup v2, or run the engine as root")
	case host.Rootless && !host.CanLimit:
		return errors.New("it is rootless without the cpu, memory and pids controllers: set Delegate=yes on systemd's user@.service")
	}
	program, known := exitProgram(host.Arch)
	if !known {
		return nil // The first node will show it.
	}
	name := "skewwalk-trial-" + strings.ToLower(rand.Text()[:8])
	image, archive := "localhost/"+name+":latest", filepath.Join(dir, name+".tar")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	defer func() { _ = os.Remove(archive) }()
	// With the name in it, no other run's trial shares the layer.
	err := ociimage.WriteArchive(archive, ociimage.Image{
		Name: image, Arch: host.Arch, Config: ociimage.Config{Entrypoint: []string{"/" + name}},
		Layers: []ociimage.Layer{ociimage.Files{{Path: name, Mode: 0o755, Text: program}}},
	})
	if err != nil {
		return err
	}
	defer func() {
		cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), trialCleanupTimeout)
		defer cancel()
		// Neither exists if the engine failed early.
		_ = c.Run(cleanup, "rm", "--force", name)
		_ = c.Run(cleanup, "rmi", image)
	}()
	if err = c.Run(ctx, "load", "--input", archive); err == nil {
		err = c.Run(ctx, "run", "--name", name, "--privileged", "--cgroupns=private", "--tmpfs", "/run",
			"--volume", "/lib/modules:/lib/modules:ro", "--mount", bindMount(archive), image)
	}
	if err != nil {
		return fmt.Errorf("it cannot start a container (%s): %s", Reason(err), c.remedy(err.Error(), dir))
	}
	return nil
}

// bindMount, unlike --volume, makes Docker fail if its machine cannot see the source.
func bindMount(source string) string {
	var text strings.Builder
	_ = csv.NewWriter(&text).WriteAll([][]string{{"type=bind", "source=" + source, "target=/shared"}}) // It writes to memory.
	return strings.TrimSpace(text.String())
}

// remedy reads all that the engine said: Docker Desktop names the folder on a second line.
func (c CLI) remedy(said, dir string) string {
	switch {
	case strings.Contains(strings.ToLower(said), "rlimit"):
		return "keep default_ulimits in containers.conf, or Docker's default-ulimits, within the limits that ulimit -Ha shows"
	case strings.Contains(said, "/lib/modules"):
		return "create the folder /lib/modules, which kind mounts"
	case strings.Contains(said, dir):
		return "share " + dir + " with the engine's machine, or set SKEWWALK_CACHE to a folder that is shared"
	}
	return fmt.Sprintf("kind needs %s run --privileged to work", c)
}

// exitProgram returns a Linux program that only exits with status 0. No real one
// is at hand on every machine, and this one loads in no time.
func exitProgram(arch string) (program string, known bool) {
	target, known := map[string]struct {
		machine elf.Machine
		code    string
	}{
		"amd64": {elf.EM_X86_64, "\x31\xff" + "\xb8\x3c\x00\x00\x00" + "\x0f\x05"},              // xor edi, edi; mov eax, 60; syscall
		"arm64": {elf.EM_AARCH64, "\x00\x00\x80\xd2" + "\xa8\x0b\x80\xd2" + "\x01\x00\x00\xd4"}, // mov x0, 0; mov x8, 93; svc 0
	}[arch]
	const address, headerSize, segmentSize = 0x400000, 64, 56
	header := elf.Header64{
		Type: uint16(elf.ET_EXEC), Machine: uint16(target.machine), Version: uint32(elf.EV_CURRENT),
		Entry: address + headerSize + segmentSize, Phoff: headerSize, Ehsize: headerSize, Phentsize: segmentSize, Phnum: 1,
	}
	copy(header.Ident[:], append([]byte(elf.ELFMAG), byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)))
	size := uint64(headerSize + segmentSize + len(target.code))
	segment := elf.Prog64{
		Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_R | elf.PF_X), Vaddr: address, Filesz: size, Memsz: size, Align: 0x10000,
	}
	var file bytes.Buffer
	_ = binary.Write(&file, binary.LittleEndian, header) // It writes to memory.
	_ = binary.Write(&file, binary.LittleEndian, segment)
	return file.String() + target.code, known
}
