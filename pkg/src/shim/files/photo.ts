// Fits a photo to what providers take, with the browser's own decoder, which works off the main thread.

/** Anthropic's limit for a request with many images. Others scale down to about this themselves. */
const MAX_EDGE = 2_000;
/** Anthropic and Bedrock take 5 MB, as base64. */
const MAX_BYTES = 3_700_000;
/** A JPEG above this is worth compressing, since a history is sent again at every turn. */
const LARGE_JPEG_BYTES = 1_500_000;
const JPEG_QUALITY = 0.85;
const COMMON_TYPE = /^image\/(jpeg|png|gif|webp)$/;
/** An Exif orientation from 2 to 8, in either byte order. Providers ignore it. */
const TURNED = /01120003000000010{3}[2-8]|12010300010000000[2-8]00/;
const EXIF_BYTES = 4_096;

/**
 * Gives a smaller, upright image in a format that every model reads, or `undefined` if this one
 * should go as it is.
 */
export async function fitPhoto(
  bytes: Uint8Array<ArrayBuffer>,
  type: string,
): Promise<Blob | "damaged" | undefined> {
  if (typeof createImageBitmap !== "function" || typeof OffscreenCanvas !== "function") return;
  const isCommon = COMMON_TYPE.test(type);
  const image = await createImageBitmap(new Blob([bytes], { type })).catch(() => undefined);
  // Only Safari decodes HEIC, which some models read as it is.
  if (!image) return isCommon ? "damaged" : undefined;
  try {
    const edge = Math.max(image.width, image.height);
    const maxBytes = type === "image/jpeg" ? LARGE_JPEG_BYTES : MAX_BYTES;
    if (isCommon && edge <= MAX_EDGE && bytes.length <= maxBytes && !isTurned(bytes)) return;
    let scale = Math.min(1, MAX_EDGE / edge);
    // Screenshots and drawings keep their sharp edges and transparency, if that fits.
    let output = /png|gif|bmp|icon/.test(type) ? "image/png" : "image/jpeg";
    for (;;) {
      const fitted = await draw(image, scale, output);
      if (fitted.size <= MAX_BYTES) return fitted;
      if (output === "image/jpeg") scale *= 0.75;
      output = "image/jpeg";
    }
  } catch {
    // A canvas may be blocked or out of memory. The provider may still take the original.
    return undefined;
  } finally {
    image.close();
  }
}

function isTurned(bytes: Uint8Array): boolean {
  const hex = Array.from(bytes.subarray(0, EXIF_BYTES), (it) => it.toString(16).padStart(2, "0"));
  return TURNED.test(hex.join(""));
}

async function draw(image: ImageBitmap, scale: number, type: string): Promise<Blob> {
  const width = Math.max(1, Math.round(image.width * scale));
  const height = Math.max(1, Math.round(image.height * scale));
  const canvas = new OffscreenCanvas(width, height);
  const context = canvas.getContext("2d") as OffscreenCanvasRenderingContext2D;
  if (type === "image/jpeg") {
    // JPEG has no transparency, and would make it black.
    context.fillStyle = "white";
    context.fillRect(0, 0, width, height);
  }
  context.imageSmoothingQuality = "high";
  context.drawImage(image, 0, 0, width, height);
  return canvas.convertToBlob({ type, quality: JPEG_QUALITY });
}
