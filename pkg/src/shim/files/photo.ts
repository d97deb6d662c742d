// Fits a photo to what providers take, with the browser's own decoder, which works off the main thread.

/** Anthropic's limit for a request with many images. Others scale down to about this themselves. */
const MAX_EDGE = 2_000;
/** Anthropic and Bedrock take 5 MB, as base64. */
const MAX_BYTES = 3_700_000;
/** A JPEG above this is worth compressing, since a history is sent again at every turn. */
const LARGE_JPEG_BYTES = 1_500_000;
/** Letters stay readable at this share of their size, or of what a phone's screen gives them. */
const LEAST_SCALE = 0.6;
const PHONE_EDGE = 1_200;
/** Bedrock takes this many images in a request. */
const MAX_PIECES = 20;
/** Pieces share this much, so that a line which one of them cuts is whole in the next. */
const OVERLAP = 100;
const JPEG_QUALITY = 0.85;
const COMMON_TYPE = /^image\/(jpeg|png|gif|webp)$/;
/** An Exif orientation from 2 to 8, in either byte order. Providers ignore it. */
const TURNED = /01120003000000010{3}[2-8]|12010300010000000[2-8]00/;
const EXIF_BYTES = 4_096;

type Area = [left: number, top: number, width: number, height: number];

/**
 * Gives a smaller, upright image in a format that every model reads, or `undefined` if this one
 * should go as it is. One that is too long to be read when it is scaled down comes in pieces.
 */
export async function fitPhoto(
  bytes: Uint8Array<ArrayBuffer>,
  type: string,
): Promise<Blob[] | "damaged" | undefined> {
  if (typeof createImageBitmap !== "function" || typeof OffscreenCanvas !== "function") return;
  const isCommon = COMMON_TYPE.test(type);
  const image = await createImageBitmap(new Blob([bytes], { type })).catch(() => undefined);
  // Only Safari decodes HEIC, which some models read as it is.
  if (!image) return isCommon ? "damaged" : undefined;
  try {
    const edge = Math.max(image.width, image.height);
    const maxBytes = type === "image/jpeg" ? LARGE_JPEG_BYTES : MAX_BYTES;
    if (isCommon && edge <= MAX_EDGE && bytes.length <= maxBytes && !isTurned(bytes)) return;
    const pieces = [];
    for (const area of areasOf(image)) pieces.push(await fitArea(image, area, type));
    return pieces;
  } catch {
    // A canvas may be blocked or out of memory. The provider may still take the original.
    return undefined;
  } finally {
    image.close();
  }
}

/** The whole image, or its pieces in reading order. */
function areasOf({ width, height }: ImageBitmap): Area[] {
  const long = Math.max(width, height);
  const short = Math.min(width, height);
  const isReadable = (short * MAX_EDGE) / long >= LEAST_SCALE * Math.min(short, PHONE_EDGE);
  if (isReadable) return [[0, 0, width, height]];
  const longest = Math.max(short, MAX_EDGE);
  const count = Math.min(Math.ceil((long - OVERLAP) / (longest - OVERLAP)), MAX_PIECES);
  const stride = Math.ceil((long - OVERLAP) / count);
  return Array.from({ length: count }, (_, at): Area => {
    const start = at * stride;
    const length = Math.min(stride + OVERLAP, long - start);
    return height > width ? [0, start, width, length] : [start, 0, length, height];
  });
}

async function fitArea(image: ImageBitmap, area: Area, type: string): Promise<Blob> {
  const [, , width, height] = area;
  let scale = Math.min(1, MAX_EDGE / Math.max(width, height));
  // Screenshots and drawings keep their sharp edges and transparency, if that fits.
  let output = /png|gif|bmp|icon/.test(type) ? "image/png" : "image/jpeg";
  for (;;) {
    const fitted = await draw(image, area, scale, output);
    if (fitted.size <= MAX_BYTES) return fitted;
    if (output === "image/jpeg") scale *= 0.75;
    output = "image/jpeg";
  }
}

function isTurned(bytes: Uint8Array): boolean {
  const hex = Array.from(bytes.subarray(0, EXIF_BYTES), (it) => it.toString(16).padStart(2, "0"));
  return TURNED.test(hex.join(""));
}

async function draw(image: ImageBitmap, area: Area, scale: number, type: string): Promise<Blob> {
  const width = Math.max(1, Math.round(area[2] * scale));
  const height = Math.max(1, Math.round(area[3] * scale));
  const canvas = new OffscreenCanvas(width, height);
  const context = canvas.getContext("2d") as OffscreenCanvasRenderingContext2D;
  if (type === "image/jpeg") {
    // JPEG has no transparency, and would make it black.
    context.fillStyle = "white";
    context.fillRect(0, 0, width, height);
  }
  context.imageSmoothingQuality = "high";
  context.drawImage(image, ...area, 0, 0, width, height);
  return canvas.convertToBlob({ type, quality: JPEG_QUALITY });
}
