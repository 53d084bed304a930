package ociimage

import (
	"bufio"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
)

// Needs returns the file names of the loader and the libraries without which a
// 64-bit Linux program cannot start. A static program needs none. Like the
// loader it reads only segments: conda's relocation leaves sections that
// debug/elf cannot read.
func Needs(program string) ([]string, error) {
	file, err := elf.Open(program)
	if err != nil {
		return nil, fmt.Errorf("%s is not a Linux program: %w", program, err)
	}
	defer func() { _ = file.Close() }()
	var needs []string
	for _, segment := range file.Progs {
		switch segment.Type {
		case elf.PT_INTERP:
			loader, err := readString(segment.Open())
			if err != nil {
				return nil, fmt.Errorf("reading the loader of %s: %w", program, err)
			}
			needs = append(needs, path.Base(loader))
		case elf.PT_DYNAMIC:
			names, err := libraries(file, segment)
			if err != nil {
				return nil, fmt.Errorf("reading the libraries of %s: %w", program, err)
			}
			needs = append(needs, names...)
		}
	}
	return needs, nil
}

func libraries(file *elf.File, dynamic *elf.Prog) ([]string, error) {
	var table uint64
	var offsets []uint64
	for entries := dynamic.Open(); ; {
		var entry elf.Dyn64
		if err := binary.Read(entries, file.ByteOrder, &entry); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		switch elf.DynTag(entry.Tag) {
		case elf.DT_STRTAB:
			table = entry.Val
		case elf.DT_NEEDED:
			offsets = append(offsets, entry.Val)
		}
	}
	var names []string
	for _, offset := range offsets {
		name, err := stringAt(file, table+offset)
		if err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, nil
}

func stringAt(file *elf.File, address uint64) (string, error) {
	for _, segment := range file.Progs {
		if inside := address - segment.Vaddr; segment.Type == elf.PT_LOAD && address >= segment.Vaddr && inside < segment.Filesz {
			return readString(io.NewSectionReader(segment, int64(inside), int64(segment.Filesz-inside)))
		}
	}
	return "", fmt.Errorf("no segment holds address %#x", address)
}

func readString(r io.Reader) (string, error) {
	text, err := bufio.NewReader(r).ReadString(0)
	return strings.TrimSuffix(text, "\x00"), err
}
