/** The base of an OpenAI-compatible API that the adapter answers by itself. It repeats the prompt's last message. */
export declare const STAND_IN_URL = "https://stand-in.invalid/v1";
/** An adapter replaces `answer` if its framework needs the model's answers in a particular format. */
export declare const standInStyle: {
    answer: (/** @type {string} */ said: string) => string;
};
