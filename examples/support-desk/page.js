import { customer, showChat } from "./chat.js";

showChat({ "x-customer": encodeURIComponent(customer) });
