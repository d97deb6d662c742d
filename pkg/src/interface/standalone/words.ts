/** What the widget says before the chat, with its own languages, has loaded. */
export interface WidgetLabels {
  widgetTitle: string;
  widgetOpen: string;
  widgetClose: string;
  widgetFailed: string;
}

type Row = [title: string, open: string, close: string, failed: string];

const english: Row = ["Chat", "Open chat", "Close chat", "The chat could not be loaded."];

/** Model-translated. */
const translations = new Map<string, Row>([
  ["ar", ["الدردشة", "فتح الدردشة", "إغلاق الدردشة", "تعذّر تحميل الدردشة."]],
  ["de", ["Chat", "Chat öffnen", "Chat schließen", "Der Chat konnte nicht geladen werden."]],
  ["es", ["Chat", "Abrir el chat", "Cerrar el chat", "No se ha podido cargar el chat."]],
  [
    "fr",
    [
      "Discussion",
      "Ouvrir la discussion",
      "Fermer la discussion",
      "La discussion n’a pas pu être chargée.",
    ],
  ],
  ["ja", ["チャット", "チャットを開く", "チャットを閉じる", "チャットを読み込めませんでした。"]],
  ["ko", ["채팅", "채팅 열기", "채팅 닫기", "채팅을 불러오지 못했습니다."]],
  ["pt", ["Chat", "Abrir o chat", "Fechar o chat", "Não foi possível carregar o chat."]],
  ["zh", ["对话", "打开对话", "关闭对话", "无法加载对话。"]],
]);

export function widgetLabels(lang: string): WidgetLabels {
  const [language = ""] = lang.trim().toLowerCase().split(/[-_]/);
  const [widgetTitle, widgetOpen, widgetClose, widgetFailed] =
    translations.get(language) ?? english;
  return { widgetTitle, widgetOpen, widgetClose, widgetFailed };
}
