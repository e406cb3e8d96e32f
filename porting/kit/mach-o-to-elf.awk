# Translates the Mach-O assembly that embeds data into ELF's. Give it the file twice: the first reading finds the
# global names, which lose their leading underscore. Text in quotes is left alone.
NR == FNR {
  count = split($0, words, /[ \t\r,]+/)
  for (at = 1; at <= count && $1 ~ /^\.(globl|global|private_extern)$/; ++at) if (words[at] ~ /^_/) globals[words[at]]
  next
}

$1 == ".subsections_via_symbols" { $0 = "" }
$1 ~ /^\.const(_data)?$/ || ($1 == ".section" && $2 ~ /^__(TEXT|DATA_CONST),?/ && $0 !~ /__text/) { $0 = ".section .rodata" }
$1 == ".section" && $2 ~ /^__DATA,?/ { $0 = ".data" }
$1 == ".section" && $2 ~ /^__TEXT,?/ { $0 = ".text" }
$1 == ".align" { $1 = ".p2align" }
$1 == ".private_extern" { $0 = ".globl " $2 "; .hidden " $2 }

{
  rest = $0
  line = ""
  while (match(rest, /"([^"\\]|\\.)*"|[A-Za-z0-9_.$]+/)) {
    word = substr(rest, RSTART, RLENGTH)
    line = line substr(rest, 1, RSTART - 1) (word in globals ? substr(word, 2) : word)
    rest = substr(rest, RSTART + RLENGTH)
  }
  print line rest
}

END { print ".section .note.GNU-stack,\"\",@progbits" }
