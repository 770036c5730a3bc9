-- The registry in the code says which platforms there are.
alter table creators.profiles drop constraint profiles_platform_check;
