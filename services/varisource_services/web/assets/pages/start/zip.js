// Several files as one uncompressed zip, which a browser has no function for.

const CRC = Uint32Array.from({ length: 256 }, (_, value) => {
  for (let bit = 0; bit < 8; bit++) value = value & 1 ? 0xedb88320 ^ (value >>> 1) : value >>> 1;
  return value;
});
const [VERSION, UTF8_NAMES, STORED, FIRST_DAY] = [20, 0x800, 0, 0x21];

function crc32(bytes) {
  let crc = -1;
  for (let at = 0; at < bytes.length; at++) crc = CRC[(crc ^ bytes[at]) & 255] ^ (crc >>> 8);
  return ~crc;
}

const u16 = (...values) => values.flatMap((value) => [value & 255, (value >>> 8) & 255]);
const u32 = (...values) => values.flatMap((value) => u16(value, value >>> 16));

// `files` are [path, File] pairs.
export async function zip(files) {
  const [entries, directory] = [[], []];
  let offset = 0;
  for (const [path, file] of files) {
    const name = new TextEncoder().encode(path);
    const crc = crc32(new Uint8Array(await file.arrayBuffer()));
    const shared = [...u16(VERSION, UTF8_NAMES, STORED, 0, FIRST_DAY), ...u32(crc, file.size, file.size), ...u16(name.length, 0)];
    const header = Uint8Array.from([...u32(0x04034b50), ...shared, ...name]);
    entries.push(header, file);
    directory.push(Uint8Array.from([...u32(0x02014b50), ...u16(VERSION), ...shared, ...u16(0, 0, 0), ...u32(0, offset), ...name]));
    offset += header.length + file.size;
  }
  const listing = new Blob(directory);
  const end = [...u32(0x06054b50), ...u16(0, 0, files.length, files.length), ...u32(listing.size, offset), ...u16(0)];
  return new Blob([...entries, listing, Uint8Array.from(end)]);
}
