export type Init = RequestInit & {
    body: string;
};
