import type { Attachment } from "./schema.js";

/** Keeps a call of fromCharCode within the limit on arguments. */
const chunkBytes = 0x8000;

/** Makes an attachment of an image or a PDF. The node reads the type from the data. */
export async function attach(file: Blob | Uint8Array, name = file instanceof File ? file.name : ""): Promise<Attachment> {
  const bytes = file instanceof Blob ? new Uint8Array(await file.arrayBuffer()) : file;
  let binary = "";
  for (let start = 0; start < bytes.length; start += chunkBytes) {
    // A spread would go through an iterator, which is several times slower.
    binary += Reflect.apply(String.fromCharCode, undefined, bytes.subarray(start, start + chunkBytes)) as string;
  }
  return { name, data: btoa(binary) };
}

export function toBlob({ data = "", media_type: type = "" }: Attachment): Blob {
  const binary = atob(data);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) {
    bytes[i] = binary.charCodeAt(i);
  }
  return new Blob([bytes], { type });
}
