// Checks a running Deedlog with Go's sumdb/note and sumdb/tlog, which share no code with it.
//
// Usage: crosscheck URL VKEY OLD_CHECKPOINT_FILE BUNDLE_FILE
package main

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

func check(what string, err error) {
	if err != nil {
		log.Fatalf("%s: %v", what, err)
	}
}

func get(path string) []byte {
	response, err := http.Get(os.Args[1] + path)
	check(path, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(path, err)
	if response.StatusCode != http.StatusOK {
		log.Fatalf("%s: %s", path, response.Status)
	}
	return body
}

func read(path string) []byte {
	content, err := os.ReadFile(path)
	check(path, err)
	return content
}

func open(signed []byte) []string {
	verifier, err := note.NewVerifier(os.Args[2])
	check("key", err)
	opened, err := note.Open(signed, note.VerifierList(verifier))
	check("note", err)
	return strings.Split(opened.Text, "\n")
}

func hash(text string) tlog.Hash {
	parsed, err := tlog.ParseHash(text)
	check("hash", err)
	return parsed
}

func checkpoint(signed []byte) tlog.Tree {
	lines := open(signed)
	size, err := strconv.ParseInt(lines[1], 10, 64)
	check("size", err)
	return tlog.Tree{N: size, Hash: hash(lines[2])}
}

// Go's paths name the height, which C2SP fixes at 8, and say "data" for "entries".
func fetch(tile tlog.Tile) []byte {
	return get("/" + strings.NewReplacer("tile/8/data", "tile/entries", "tile/8", "tile").Replace(tile.Path()))
}

type tiles struct{}

func (tiles) Height() int                     { return 8 }
func (tiles) SaveTiles([]tlog.Tile, [][]byte) {}
func (tiles) ReadTiles(wanted []tlog.Tile) (data [][]byte, err error) {
	for _, tile := range wanted {
		data = append(data, fetch(tile))
	}
	return data, nil
}

func leaves(size int64) (found [][]byte) {
	for start := int64(0); start < size; start += 256 {
		width := size - start
		if width > 256 {
			width = 256
		}
		for rest := fetch(tlog.Tile{H: 8, L: -1, N: start / 256, W: int(width)}); len(rest) > 0; {
			end := 2 + int(binary.BigEndian.Uint16(rest))
			found, rest = append(found, rest[2:end]), rest[end:]
		}
	}
	return found
}

func main() {
	tree := checkpoint(get("/checkpoint"))
	all := leaves(tree.N)
	var indexes []int64
	for index := range all {
		indexes = append(indexes, tlog.StoredHashIndex(0, int64(index)))
	}
	stored, err := tlog.TileHashReader(tree, tiles{}).ReadHashes(indexes)
	check("tiles", err)
	for index, leaf := range all {
		if stored[index] != tlog.RecordHash(leaf) {
			log.Fatalf("entry %d is not in its tile", index)
		}
	}

	for _, index := range []int64{0, 1, 255, 256, tree.N - 1} {
		text, signed, _ := strings.Cut(string(get(fmt.Sprintf("/v1/records/%d/proof", index))), "\n\n")
		var proof tlog.RecordProof
		for _, line := range strings.Split(text, "\n")[2:] {
			proof = append(proof, hash(line))
		}
		under := checkpoint([]byte(signed))
		check("inclusion", tlog.CheckRecord(proof, under.N, under.Hash, index, stored[index]))
	}

	old := checkpoint(read(os.Args[3]))
	var growth struct{ Proof tlog.TreeProof }
	check("JSON", json.Unmarshal(get(fmt.Sprintf("/v1/consistency?old=%d&new=%d", old.N, tree.N)), &growth))
	check("consistency", tlog.CheckTree(growth.Proof, tree.N, tree.Hash, old.N, old.Hash))

	var bundle struct {
		Checkpoint, Head string
		Records          []struct {
			Index int64
			Leaf  []byte
			Proof tlog.RecordProof
		}
	}
	check("JSON", json.Unmarshal(read(os.Args[4]), &bundle))
	open([]byte(bundle.Head))
	under := checkpoint([]byte(bundle.Checkpoint))
	for _, each := range bundle.Records {
		check("bundle", tlog.CheckRecord(each.Proof, under.N, under.Hash, each.Index, tlog.RecordHash(each.Leaf)))
	}
	fmt.Printf("accepted %d leaves and %d bundled records\n", len(all), len(bundle.Records))
}
